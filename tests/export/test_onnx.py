import sys

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from tests.animals import LABELS, animals
from tests.export.runtime import assert_same
from tests.persist.test_model_file import STORED


def test_listed_labels_with_an_input_gaps_and_a_new_category(run, folder):
    run("export m --out m.onnx")
    table = animals(50, seed=2).drop(columns=LABELS)
    table.loc[:9, "coat"], table.loc[5:15, "wet"] = "fur", None
    assert_same("m.onnx", sp.load("m"), table)


def test_every_kind_of_member(run):
    path = STORED / "classifier-1.model"
    run(["export", str(path), "--out", "m.onnx"])
    assert_same("m.onnx", sp.load(path), animals(50, seed=2))

    model = sp.load(STORED / "classes-1.model")
    run(["export", str(STORED / "classes-1.model"), "--out", "m.onnx"])
    points = np.random.default_rng(0).normal(size=(50, 2))
    assert_same("m.onnx", model, pd.DataFrame(points, columns=[f.name for f in model.features_]))


@pytest.mark.parametrize("soft", ["", "soft 0.9: y[0] -> y[1]"])
def test_a_circuit_with_a_numeric_input(run, soft):
    text = "input age number\nlabel y[0..24]\nlabel c in {p, q, r}\n"
    text += f"count(y[i] for i in 0..24) <= 12\nage < 18 -> not y[0]\nc = p -> y[3]\n{soft}"
    rules, random = sp.Rules.parse(text), np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(10, 30, 80), "x": random.normal(size=80)})
    labels = sp.constrain(rules, random.random((80, rules.width)), table).labels
    model = sp.SemiSupervisedClassifier(rules, "supervised", steps=30, random_state=0)
    model.fit(table, labels).save("m")
    assert rules.evaluator == "circuit"
    run("export m --out m.onnx")
    assert_same("m.onnx", model, table)


def test_a_missing_extra_says_how_to_install_it(run, folder, monkeypatch):
    for name in [
        name
        for name in sys.modules
        if name.startswith(("semiprior.export", "semiprior.onnx_graph"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in run("export m --out m.onnx", status=2).err
