"""`y` in every form, marks for "no label", and taxonomies that end early."""

import contextlib

import numpy as np
import pandas as pd
import pyarrow
import pytest
import scipy.sparse
import torch

import semiprior as sp

X = np.random.default_rng(0).normal(size=(60, 2))
FLAGS = (X > 0).astype(int)
Y = FLAGS[:, 0]


def quick(**settings):
    return sp.SemiSupervisedClassifier(method="supervised", steps=40, random_state=0, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y", "plain"),
    [
        (scipy.sparse.csr_matrix(FLAGS), FLAGS),
        (scipy.sparse.coo_array(FLAGS), FLAGS),
        (torch.tensor(FLAGS).to_sparse(), FLAGS),
        (pd.DataFrame(FLAGS).astype(pd.SparseDtype(int, 0)), FLAGS),
        (pyarrow.table({"a": FLAGS[:, 0], "b": FLAGS[:, 1]}), FLAGS),
        ({"a": FLAGS[:, 0], "b": FLAGS[:, 1]}, FLAGS),
        (np.rec.fromarrays(FLAGS.T), FLAGS),
        (torch.tensor(Y, dtype=torch.bfloat16, requires_grad=True), Y),
        (list(torch.tensor(Y)), Y),
        (pyarrow.chunked_array([Y]), Y),
        (pd.Categorical(Y), Y),
        (Y.astype("S1"), Y.astype(str)),
        (np.ma.masked_array(Y, np.arange(60) > 40), np.where(np.arange(60) > 40, -1, Y)),
    ],
    ids=lambda y: type(y).__name__,
)
def test_every_form_gives_the_model_of_the_plain_one(y, plain):
    assert quick().fit(X, y).logits(X).equal(quick().fit(X, plain).logits(X))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.DataFrame({"a": [[0], [1, 2]] * 30, "b": [0, 1] * 30}), "MultiLabelBinarizer"),
        (pd.DataFrame(FLAGS, columns=["a", "a"]), "two columns"),
        (np.zeros((60, 2, 2)), "shape"),
        (np.zeros((60, 0)), "shape"),
        ("kind", "is a str"),
        ({"a": 1}, "cannot be read"),
        ([], "no row is labelled"),
        (["a\nb", "c"] * 30, "line break"),
        (np.full(60, np.inf), "continuous"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_what_is_no_y_gets_a_message(y, message):
    with pytest.raises(sp.DataError, match=message):
        quick().fit(X, y)


def test_large_numbers_can_be_classes():
    assert quick().fit(X, Y + 10**15).score(X, Y + 10**15) > 0.8


def few(mark):
    return np.where(np.arange(60) < 20, np.array(["low", "high"])[Y], mark)


@pytest.mark.slow
@pytest.mark.parametrize("mark", ["NA", "?", "NULL", "nan", "#N/A", "-1"])
def test_a_mark_is_refused_until_it_is_named(run, mark):
    table = pd.DataFrame({"x": X[:, 0], "y": few(mark)})
    table.to_csv("t.csv", index=False)
    table.assign(y=few("")).to_csv("clean.csv", index=False)
    fit = "--labels y --method supervised --steps 30 --out"
    assert f"`y` is `{mark}` in 40 of its rows" in run(f"fit t.csv {fit} m", status=2).err
    run(f"fit t.csv {fit} m --unknown={mark}")
    run(f"fit clean.csv {fit} clean")
    for model, rows in [("m", "t.csv"), ("clean", "clean.csv")]:
        run(f"predict {model} {rows} --out {model}.out")
    assert pd.read_csv("m.out").equals(pd.read_csv("clean.out"))
    scores = run("evaluate clean clean.csv").out
    assert (
        run("evaluate m t.csv").out == run(f"evaluate clean t.csv --unknown={mark}").out == scores
    )
    assert "--unknown" in run("evaluate clean t.csv", status=2).err
    assert "--unknown" in run("predict clean t.csv --out p.csv", status=2).err


def test_marks_in_python():
    with pytest.raises(sp.DataError, match="`unknown` in Python"):
        quick().fit(X, few("NA"))
    with pytest.raises(sp.DataError, match="`nan`"):
        sp.GenerativeClassifier().fit(X, few("nan"))
    assert quick(unknown="NA").fit(X, few("NA")).row_counts_ == (20, 0, 40)
    declared = sp.Rules.parse("label y in {low, high, NA}")
    assert quick(rules=declared).fit(X, few("NA")).row_counts_ == (60, 0, 0)
    for mark, settings in [("NA", {"unknown": []}), ("None", {})]:
        with pytest.warns(UserWarning, match="counts as a class"):
            assert mark in quick(**settings).fit(X, few(mark)).classes_


def test_minus_one_and_one_are_two_classes(run):
    with pytest.warns(UserWarning, match="two classes"):
        assert quick().fit(X, 2 * Y - 1).score(X, 2 * Y - 1) > 0.8
    with pytest.raises(sp.DataError, match="only one class, `y` = `1`"):
        quick(unknown=-1).fit(X, 2 * Y - 1)
    pd.DataFrame({"x": X[:, 0], "y": 2 * Y - 1}).to_csv("t.csv", index=False)
    done = run("fit t.csv --labels y --method supervised --steps 5 --out m")
    assert "60 labelled" in done.out and "class" not in done.err


def test_a_column_of_ids_is_no_label(run):
    pd.DataFrame({"x": 1, "id": [f"u{at}" for at in range(300)]}).to_csv("t.csv", index=False)
    error = run("fit t.csv --labels id --out m", status=2).err
    assert error.endswith("not of ids or measurements.\n") and "t.csv: `id` has 300" in error


PATHS = [("gift", None), ("tool", "saw"), ("tool", "awl"), ("food", "rice"), ("food", "tea")]
KIND = np.arange(150) % 5
POINTS = 5 * np.eye(5)[KIND] + np.random.default_rng(0).normal(size=(150, 5))
LEVELS = pd.DataFrame([PATHS[kind] for kind in KIND], columns=["shelf", "item"])


@pytest.mark.parametrize("learn_rules", [False, True])
def test_a_branch_that_ends_early_gets_no_invented_level(learn_rules):
    with pytest.warns(UserWarning, match="`item` is always empty where `shelf` is `gift`"):
        model = quick(learn_rules=learn_rules).set_params(steps=150).fit(POINTS, LEVELS)
    predicted = model.predict(5 * np.eye(5))
    assert predicted.values.tolist() == [[shelf, item or ""] for shelf, item in PATHS]
    assert model.score(POINTS, LEVELS) > 0.9


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_level_that_is_only_seldom_filled_in_has_no_end(is_declared):
    levels = LEVELS.assign(item=LEVELS.item.where(np.arange(150) < (150 if is_declared else 4)))
    rules = sp.Rules.parse("label shelf in {gift, tool, food}\nlabel item in {saw, awl, rice, tea}")
    said = pytest.warns(UserWarning, match="guessed") if is_declared else contextlib.nullcontext()
    with said:
        model = quick(rules=rules if is_declared else None).fit(POINTS, levels)
    assert "" not in model.classes_[1]
