"""Models with rules of thumb, in onnxruntime and in `predict`."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import semiprior as sp
from semiprior.cli.demo import demo_files
from semiprior.data.hints import votes_on
from semiprior.export.inputs import InputStates
from semiprior.export.media import VectorInputs
from semiprior.export.model import write_onnx
from semiprior.export.votes import with_votes
from semiprior.features import backbones
from semiprior.inference.layout import Layout
from semiprior.models.votes import LabelMatrix, VoteModel
from semiprior.onnx_graph import DOUBLE, OnnxGraph
from tests.export.runtime import assert_same, in_onnxruntime

ODD_MESSAGES = [
    *("", None, "  ", "PLEASE Refund My PARCEL", "money\u00a0 back", "ｐａｓｓｗｏｒｄ", "parcels"),
    *("我的parcel坏了", "Где мой заказ?", "Cracked\r\nscreen, cafe\u0301", "log\nin"),
]
RULES = """
label kind in {p, q, r}
label big, rare
input age number
input member
input shop in {north, south}
input stars in {1, 2, 5}
rare -> kind != p
soft: age < 30 -> kind = p
soft: age < 31 -> kind = p
soft: age < 29 and shop = north -> kind = p
soft 0.7: age < 32 -> kind = p
soft: age >= 50 -> kind in {q, r} and big
soft: member <-> big
soft: count(member, shop = south, age > 40, rare) in {0, 3, 4}
soft: stars = 5 -> rare or kind = r
soft: big -> not rare
"""


def fitted(text, table, y=None, **settings):
    settings |= {"steps": 20, "random_state": 0}
    model = sp.SemiSupervisedClassifier(sp.Rules.parse(text), "supervised", **settings)
    return model.fit(table, y)


def people(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 70, rows),
            "member": random.choice(["yes", "no"], rows),
            "shop": random.choice(["north", "south"], rows),
            "stars": random.choice([1, 2, 5], rows),
        }
    )
    return table.mask(random.random(table.shape) < 0.1)


def test_every_vote_adds_what_the_vote_model_adds(tmp_path):
    rules, table, g = sp.Rules.parse(RULES), people(200, 0), OnnxGraph()
    overlaps = [(0, 1, 0.9), (0, 2, 0.5), (1, 3, 0.7)]
    votes = VoteModel(np.linspace(0.5, 3, 9).tolist(), overlaps, 0.8)
    logits = torch.randn(200, rules.width, generator=torch.Generator().manual_seed(0)).double()
    voted = with_votes(
        g, g.constant(logits), votes, rules.knowledge, InputStates(VectorInputs(g), [])
    )
    g.output("logits", voted, DOUBLE, rules.width)
    (tmp_path / "m.onnx").write_bytes(g.model().SerializeToString())

    added = votes.logits(LabelMatrix(votes_on(table, rules)), Layout(rules.theory.declared), logits)
    found = in_onnxruntime(tmp_path / "m.onnx", table)["logits"]
    np.testing.assert_allclose(found, logits + added, atol=1e-5)


def assert_same_logits(path, model, table):
    logits = assert_same(path, model, table)["logits"]
    np.testing.assert_allclose(logits, model.logits(table), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--text-model none"])
def test_the_demo_s_messages(run, monkeypatch, tmp_path, flags):
    def embed(texts):
        seeds = ([zlib.crc32(word.encode()) for word in text.split()] for text in texts)
        draw = np.random.default_rng
        return np.array([sum(draw(seed).normal(size=16) for seed in [0, *s]) for s in seeds])

    monkeypatch.setenv("SEMIPRIOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(backbones, "text_backbone", lambda *_: embed)
    for name, text in demo_files().items():
        Path(name).write_text(text, "utf-8")
    run(f"fit messages.csv --rules topics.rules --steps 20 --out m {flags}")
    assert "`message text`" in run("export m --out m.onnx").out
    messages = [*pd.read_csv("checked_messages.csv").message, *ODD_MESSAGES]
    assert_same_logits("m.onnx", sp.load("m"), pd.DataFrame({"message": messages}))


@pytest.mark.slow
@pytest.mark.parametrize("stars", ["category", "number"])
def test_overlapping_rules_on_several_labels_with_empty_inputs(tmp_path, stars):
    model = fitted(RULES, people(300, 0), read_as={"stars": stars})
    write_onnx(model, tmp_path / "m.onnx")
    assert_same_logits(tmp_path / "m.onnx", model, people(200, 1))

    outputs = in_onnxruntime(tmp_path / "m.onnx", people(2, 1).assign(shop=["east", "north"]))
    assert (outputs["kind"] == "").tolist() == (outputs["confidence"] == 0).tolist() == [1, 0]


def test_a_hard_rule_on_text(tmp_path):
    text = 'label y in {a, b}\ninput note text\nnote contains "été" -> y = a\n'
    table = pd.DataFrame({"note": ["warm day", "cold night"] * 15})
    model = fitted(text, table, ["a", "b"] * 15, text_model="none")
    write_onnx(model, tmp_path / "m.onnx")
    new = pd.DataFrame({"note": ["cold night", "cold night, ÉTÉ", None]})
    assert assert_same(tmp_path / "m.onnx", model, new)["y"][:2].tolist() == ["b", "a"]

    model = fitted(
        text, table.assign(**{"note text": ["u", "v"] * 15}), ["a", "b"] * 15, text_model="none"
    )
    with pytest.raises(sp.SemipriorError, match="two inputs called `note text`"):
        write_onnx(model, tmp_path / "m.onnx")
