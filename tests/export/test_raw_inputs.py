"""Exports that hold their encoder, against `predict`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given, settings, strategies as st
from PIL import Image

import semiprior as sp
from semiprior.export.languages import are_foreign
from semiprior.export.terms import terms_in
from semiprior.features import languages
from semiprior.features.words import terms_of, tokens_of
from semiprior.onnx_graph import BOOL, STRING, OnnxGraph
from tests.export.runtime import assert_same, in_onnxruntime
from tests.persist.test_model_file import STORED

ODD = [
    *("", " \n", "🙂", "👩‍👩‍👧 pho 🇩🇪🇫🇷", "PHO in Kew!", "ΟΔΟΣ οδός", "我想吃披萨", "หิวข้าว", "?!"),
    *("cafe\u0301 near\r\nkew", "Где моя пицца? Я жду уже час.", "ГДЕ МОЯ ПИЦЦА", "a\0b", "[SEP]"),
    *("Wo bleibt meine Bestellung von gestern?", "danke schoen", "क्षत्रिय भोजन", "고장 났어요"),
    *("i want pizza in kings cross " * 40, "pho " * 21, "pho " * 22, "pho " * 23, "x" * 5000),
]


def session_of(build, kind, *shape):
    g = OnnxGraph()
    g.output("found", build(g, g.input("texts", STRING)), kind, *shape)
    session = onnxruntime.InferenceSession(g.model().SerializeToString())
    return lambda texts: session.run(None, {"texts": np.array(texts, object)})[0]


@pytest.fixture(scope="module")
def terms():
    return session_of(terms_in, STRING, None)


_PARTS = [*"aZ9_ .'İΣςé\u0301\u200d\ufe0f\x1c\x07\t我パーห้า각क्षि👩🏽❤🇩🇪\u0600", "ᄀ", "ᅡ", "ᆨ"]


@settings(max_examples=150)
@given(st.lists(st.text(_PARTS, max_size=8), min_size=1, max_size=6))
def test_the_graph_finds_a_text_s_terms(terms, texts):
    for text, found in zip(texts, terms(texts), strict=True):
        padding = {"", " ", *(f"{last} " for last in tokens_of(text)[-1:])}
        assert {*found} - padding == terms_of(text) - padding


@pytest.mark.slow
@pytest.mark.parametrize("known", [["en"], ["en", "sr"]])
def test_the_graph_tells_the_same_texts_as_foreign(known):
    phrases = [
        "the",
        "and",
        "order",
        "meine",
        "bestellung",
        "ist",
        "nicht",
        "да",
        "моя",
        "где",
        "porque",
        "pedido",
        "hvala",
    ]
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(phrases, random.integers(1, 7))) for _ in range(300)]
    texts += [each.upper() for each in texts[:50]] + [each.strip() for each in ODD]
    expected = languages.are_foreign(texts, known)
    assert 0.2 < expected.mean() < 0.8
    found = session_of(lambda g, given: are_foreign(g, given, known), BOOL)(texts)
    np.testing.assert_array_equal(found, expected)


_SERVICE = """
import json, sys
sys.modules["torch"] = sys.modules["semiprior"] = sys.modules["transformers"] = None
import numpy as np, onnxruntime, tokenizers
session, texts = onnxruntime.InferenceSession("m.onnx"), json.load(sys.stdin)
reader = tokenizers.Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["text tokens"])
def answers(texts):
    tokens = np.array([each.ids for each in reader.encode_batch(texts)], np.int64)
    return session.run(["logits"], {"text": texts, "text tokens": tokens})[0].tolist()
print(json.dumps([answers(texts), [answers([each])[0] for each in texts]]))
"""


@pytest.mark.slow
def test_strings_go_in_without_pytorch(run, bert, orders):
    Path("r.rules").write_text(
        'label dish in {pho, other}\ninput text text\nsoft: text contains "pho" -> dish = pho\n'
    )
    dishes = np.where(orders.text.str.contains("pho"), "pho", "other")
    orders[["text"]].assign(dish=np.where(orders.index < 40, dishes, None)).to_csv(
        "t.csv", index=False
    )
    run(f"fit t.csv --rules r.rules --text-model {bert}+{bert} --steps 20 --out m")
    assert "`text tokens`" in run("export m --out m.onnx --with-encoder").out
    model, texts = sp.load("m"), [*orders.text[:8], *ODD]
    assert "words" in " ".join(model.verdict_.chosen) or model.network_.votes

    done = subprocess.run(
        [sys.executable, "-c", _SERVICE], input=json.dumps(texts), text=True, capture_output=True
    )
    assert not done.returncode, done.stderr
    with pytest.warns(match="language"):
        expected = model.logits(pd.DataFrame({"text": texts}))
    for found in json.loads(done.stdout):
        np.testing.assert_allclose(found, expected, atol=1e-4)

    about = onnxruntime.InferenceSession("m.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(about["labels"]) == {"dish": ["pho", "other"]}
    part = {"model": Path(bert).name, "revision": "", "prompt": "", "int8": True}
    assert json.loads(about["encoders"]) == {"text": [part, part]}


@pytest.mark.slow
def test_a_model_of_words_takes_strings_alone(run, orders):
    labels = orders.text.str.contains("pho").astype(int)
    model = sp.SemiSupervisedClassifier(text="text", text_model="none", steps=20, random_state=0)
    model.fit(orders[["text"]], labels).save("m")
    run("export m --out m.onnx --with-encoder")
    assert [x.name for x in onnxruntime.InferenceSession("m.onnx").get_inputs()] == ["text"]
    assert_same("m.onnx", model, pd.DataFrame({"text": [*orders.text, *ODD]}))


def test_an_encoder_that_was_not_quantised_is_refused(run, bert, orders, monkeypatch):
    monkeypatch.setattr("semiprior.features.embeddings._bears_int8", lambda _: False)
    model = sp.SemiSupervisedClassifier(method="supervised", text="text", text_model=bert, steps=2)
    model.fit(orders[["text"]], orders.text.str.contains("pho")).save("m")
    assert "Fit again" in run("export m --out m.onnx --with-encoder", status=2).err
    assert "quantised=False" in run("export m --out m.onnx").out


@pytest.mark.slow
def test_pictures_go_in_as_pixels(run):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Dinov2Config(image_size=32, patch_size=8, **sizes)
    transformers.Dinov2Model(config).save_pretrained("vit")
    shape = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    transformers.BitImageProcessorPil(**shape).save_pretrained("vit")
    random, kinds = np.random.default_rng(0), np.arange(24) % 2

    def drawn(height, width):
        noise = random.integers(0, 200, (24, height, width, 3))
        return (noise + 55 * np.eye(3)[kinds][:, None, None]).astype(np.uint8)

    def table(pixels):
        return pd.DataFrame({"photo": pd.Series([*map(Image.fromarray, pixels)], dtype=object)})

    model = sp.SemiSupervisedClassifier(method="supervised", image_model="vit", steps=20)
    model.fit(table(drawn(32, 32)), kinds).save("m")
    assert "uint8" in run("export m --out m.onnx --with-encoder").out
    session = onnxruntime.InferenceSession("m.onnx")
    for pixels in [drawn(32, 32), drawn(50, 41), drawn(11, 19)]:
        (logits,) = session.run(["logits"], {"photo": pixels})
        np.testing.assert_allclose(logits, model.logits(table(pixels)), atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 20], ids=["listed", "circuit"])
def test_sets_are_those_of_predict(run, count):
    text = f"input shop in {{a, b}}\nlabel y[1..{count}]\nlabel c in {{p, q, r}}\n"
    text += f"count(y[i] for i in 1..{count}) <= {count // 2 + 1}\nshop = a -> c != p\n"
    rules, random = sp.Rules.parse(text), np.random.default_rng(0)
    scores = random.normal(size=(150, rules.width))
    table = pd.DataFrame(scores + random.normal(size=scores.shape) / 9).add_prefix("x")
    table["shop"] = random.choice(["a", "b"], 150)
    labels = sp.constrain(rules, 1 / (1 + np.exp(-scores)), table).labels
    model = sp.SemiSupervisedClassifier(rules, steps=20, random_state=0).fit(table, labels)
    assert rules.evaluator == ("listed" if count == 3 else "circuit")
    model.save("m")
    run("export m --out m.onnx --coverage 0.9")
    new = table[:60].assign(x0=random.normal(size=60))
    found, sets = in_onnxruntime("m.onnx", new), model.predictions(new).sets(0.9)
    assert sets.map(len).to_numpy().std() > 0
    for name, column in sets.items():
        assert found[f"set({name})"].tolist() == ["|".join(map(str, each)) for each in column]


def test_a_coverage_that_the_model_cannot_promise_is_refused(run, folder):
    assert "to promise" in run("export m --out m.onnx --coverage 0.9", status=2).err
    assert not Path("m.onnx").exists()
    run(["export", str(STORED / "classifier-1.model"), "--out", "m.onnx"])
    about = onnxruntime.InferenceSession("m.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(about["labels"]) == sp.load(STORED / "classifier-1.model").form_.spellings


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["", "net + tax = total\ntax <= 0.5 * net\n"])
def test_intervals_are_those_of_predict(run, small_regressors, rule):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=120), "total": random.uniform(1, 9, 120)})
    tax = table.total * random.uniform(0.01, 0.33, 120)
    labels = pd.DataFrame({"net": table.total - tax, "tax": tax})
    rules = sp.Rules.parse(f"label net, tax number\ninput total number\n{rule}") if rule else None
    model = sp.SemiSupervisedRegressor(rules=rules, steps=20, random_state=0).fit(table, labels)
    model.save("m")
    run("export m --out m.onnx --coverage 0.8")
    new = table[:40].assign(total=table.total[:40].mask(table.index[:40] < 3))
    found = in_onnxruntime("m.onnx", new)
    for title, ends in zip(["low", "high"], model.predict_interval(new, coverage=0.8), strict=True):
        for name in labels:
            np.testing.assert_allclose(found[f"{title}({name})"], ends[name], atol=1e-4)
