import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import make_blobs

import semiprior as sp
from tests.animals import LABELS, RULES, animals

X, CLASSES = make_blobs(60, centers=[[0, 8], [8, 0], [-8, -8]], random_state=0)
HIDDEN = np.arange(60) >= 20


def quick(rules=None, method="supervised", **options):
    rules = sp.Rules.parse(rules) if rules else None
    return sp.SemiSupervisedClassifier(rules, method, **{"steps": 60, "random_state": 0} | options)


@pytest.mark.parametrize(
    ("values", "unknown"),
    [([5, 3, 10], -1), ([5.0, 3.0, 10.0], np.nan), (["b", "a", "c"], None), (["2", "10", "1"], -1)],
)
def test_one_label_follows_scikit_learn(values, unknown):
    truth = np.array(values)[CLASSES]
    model = quick().fit(X, [unknown if hide else y for y, hide in zip(truth, HIDDEN, strict=True)])
    assert model.classes_.tolist() == sorted(values)
    assert model.predict(X).tolist() == truth.tolist()
    assert (model.classes_[model.predict_proba(X).argmax(1)] == truth).all()
    assert model.score(X, truth) == 1


def test_the_order_of_named_columns_does_not_change_the_model():
    table, few = pd.DataFrame(X, columns=["x10", "x2"]), np.where(HIDDEN, -1, CLASSES)
    first, second = quick().fit(table, few), quick().fit(table[["x2", "x10"]], few)
    assert (first.predict_proba(table) == second.predict_proba(table)).all()
    assert (first.predict_proba(X) == second.predict_proba(X[:, ::-1])).all()


def test_several_labels_come_back_as_they_went_in():
    truth = pd.DataFrame({"first": CLASSES == 0, "which": CLASSES}, index=range(100, 160))
    table = pd.DataFrame(X, index=truth.index, columns=["u", "v"])
    model = quick().fit(table, truth.astype(object).mask(np.c_[HIDDEN, HIDDEN]))
    pd.testing.assert_frame_equal(model.predict(table[["v", "u"]]), truth)
    assert [each.shape for each in model.predict_proba(table)] == [(60, 2), (60, 3)]
    matrix = truth.to_numpy(int)
    assert (quick().fit(X, np.where(HIDDEN[:, None], -1, matrix)).predict(X) == matrix).all()


def test_minus_one_is_a_value_where_the_rules_declare_it():
    assert quick("label y in -1..1").fit(X, CLASSES - 1).predict(X).tolist() == list(CLASSES - 1)


def test_the_rules_teach_a_label_that_no_row_shows():
    facts = pd.DataFrame({"k": None, "a": CLASSES == 0, "b": CLASSES == 1})
    facts = facts.astype(object).mask(
        np.c_[HIDDEN, HIDDEN & (CLASSES == 1), HIDDEN & (CLASSES == 0)]
    )
    model = quick("label k in 0..2\nlabel a, b\na <-> k = 0\nb <-> k = 1", "recipe").fit(X, facts)
    assert model.predict(X)["k"].tolist() == CLASSES.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["supervised", "recipe"])
def test_the_seed_fixes_the_model_and_leaves_torch_alone(method):
    frame, state = animals(45, 9).drop(columns="id"), torch.get_rng_state()
    runs = [quick(RULES, method, random_state=seed).fit(frame, frame[LABELS]) for seed in (1, 1, 2)]
    first, same, other = (model.predict_proba(frame)[0] for model in runs)
    assert (first == same).all() and (first != other).any()
    assert torch.equal(state, torch.get_rng_state())
    assert not set(LABELS) & set(runs[0].feature_names_in_)


def test_numbers_as_text_unseen_categories_and_new_gaps():
    frame = animals(45).drop(columns="id")
    model = quick(RULES).fit(frame, frame[LABELS])
    as_text = frame.astype(object).assign(size=frame["size"].map(str), weight=frame.weight.map(str))
    assert (model.predict_proba(as_text)[0] == model.predict_proba(frame)[0]).all()
    strange = frame.assign(coat="scales", size=[np.nan, 1e300, 0] * 15, wet=None)
    assert model.rules_.holds(strange[["wet"]].join(model.predict(strange))).all()


def test_the_users_network_and_augmentation(tmp_path):
    def network():
        return torch.nn.Sequential(
            torch.nn.Flatten(), torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 3)
        )

    def augment(batch):
        shapes.add(batch.shape[1:])
        return batch

    shapes, images, mine = set(), X.reshape(60, 1, 2), network()
    before = mine[2].weight.clone()
    model = quick(None, "recipe", network=mine, augment=augment, steps=400)
    model.fit(images, np.where(HIDDEN, -1, CLASSES)).save(tmp_path / "m")
    assert shapes == {(1, 2)} and torch.equal(mine[2].weight, before)
    loaded = sp.load(tmp_path / "m", network=network())
    assert (loaded.predict_proba(images) == model.predict_proba(images)).all()
    with pytest.raises(sp.ModelFileError, match="network="):
        sp.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("features", "y", "message"),
    [
        (X, CLASSES[:5], "60 rows, but the labels have 5"),
        (X, np.full(60, -1), "no row is labelled"),
        (X, X[:, 0], "continuous"),
        (pd.DataFrame({"price": [*range(59), "$5"]}), CLASSES, "plain number"),
        (X[:, 0], CLASSES, "Reshape"),
        (np.where(X > 9, np.inf, X), CLASSES, "`inf` is neither"),
    ],
)
def test_bad_data(features, y, message):
    with pytest.raises(sp.DataError, match=message):
        quick().fit(features, y)
