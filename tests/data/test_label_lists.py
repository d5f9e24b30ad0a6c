"""A column whose cells list several labels."""

import json

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from semiprior.data.label_lists import LabelList

X = pd.DataFrame(
    np.random.default_rng(0).choice([-1, 1], (120, 3))
    + np.random.default_rng(1).normal(0, 0.1, (120, 3)),
    columns=[*"uvw"],
)
LISTS = [
    [name for name, value in zip(["blue", "dry", "old"], row, strict=True) if value > 0]
    for row in X.to_numpy()
]


def quick(rules=None):
    return sp.SemiSupervisedClassifier(rules, "supervised", steps=100, random_state=0)


@pytest.mark.parametrize(
    "spelt", [list, json.dumps, lambda x: ";".join(x) or "none", lambda x: "|".join(x) or "none"]
)
def test_lists_are_several_labels_and_come_back_as_they_went_in(spelt, tmp_path):
    y = pd.Series(map(spelt, LISTS), name="tags")
    quick().fit(X, y.where(y.index < 60, None)).save(tmp_path / "m")
    model = sp.load(tmp_path / "m")
    assert model.rules_.labels == ["blue", "dry", "old"]
    assert model.predict(X).tolist() == y.tolist() and model.score(X, y) == 1


@pytest.mark.parametrize("rules", ["", "--rules r"])
def test_from_the_command_line(run, tmp_path, rules):
    (tmp_path / "r").write_text("label blue, dry, old")
    X.assign(tags=["; ".join(each) or "none" for each in LISTS]).to_csv("t.csv", index=False)
    X.to_csv("new.csv", index=False)
    said = run(
        f"fit t.csv --labels tags {rules} --method supervised --steps 100 --out m --report h"
    )
    assert "Read `tags` as lists" in said.out and "100.0%" in run("evaluate m t.csv").out
    run("predict m new.csv --out p.csv")
    found = pd.read_csv("p.csv")
    assert found.tags.tolist() == [";".join(each) or "none" for each in LISTS]
    assert found.blue.tolist() == (X.u > 0).tolist()


def test_they_can_be_declared_classes(run):
    X.assign(tags=[";".join(each) or "plain" for each in LISTS]).to_csv("t.csv", index=False)
    run("fit t.csv --labels tags --read-as tags=category --method supervised --steps 1 --out m")
    assert len(sp.load("m").classes_) == 8


@pytest.mark.parametrize(
    "cells", [["Paris, Texas", "Paris, France", "Rome"], ["a|x", "a|y", "b|z"], ["1,5", "2,5"]]
)
def test_names_with_such_signs_stay_classes(cells):
    assert LabelList.of(pd.Series(cells), None) is None


def test_an_item_that_the_rules_lack_is_named():
    with pytest.raises(sp.DataError, match=r"row 1: no label is called `dyr`. Did you mean `dry`"):
        quick(sp.Rules.parse("label blue, dry")).fit(X[:2], pd.Series(["blue", "blue;dyr"]))


@pytest.mark.parametrize(
    "y", [[["a"], ["a", "b"]], [{"a"}, {"a", "b"}], pd.Series([("a",), ("a", "b")])]
)
def test_any_collection_is_a_list(y):
    assert quick().fit(X[:2], y).predict(X[:2]).tolist() == [["a"], ["a", "b"]]
