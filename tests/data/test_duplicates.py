"""Copies, near copies and rows of one customer must not make a model look better than it is."""

import numpy as np
import pandas as pd
import pytest
import torch

import semiprior as sp
from semiprior.data.options import ReadOptions
from tests.datasets import read


def noisy(random, rows, columns=6):
    X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return X, pd.Series((X.x0 + 1.5 * random.normal(size=rows) > 0).astype(int), name="y")


def same_partition(ours, truth):
    pairs = pd.DataFrame({"ours": np.asarray(ours), "truth": np.asarray(truth)}).drop_duplicates()
    return pairs.ours.is_unique and pairs.truth.is_unique


@pytest.mark.slow
def test_copies_give_the_model_and_the_verdict_of_the_clean_table():
    X, y = noisy(np.random.default_rng(0), 150)
    y = y.where(y.index < 50)
    rows = np.r_[np.arange(150), np.arange(50), np.arange(50)]
    clean = sp.SemiSupervisedClassifier(steps=30, random_state=0).fit(X, y)
    copied = sp.SemiSupervisedClassifier(steps=30, random_state=0).fit(X.iloc[rows], y.iloc[rows])
    assert copied.copied_rows_ == 100
    assert copied.verdict_.estimate == clean.verdict_.estimate
    assert copied.verdict_.rows == clean.verdict_.rows == 50
    assert np.array_equal(copied.predict_proba(X), clean.predict_proba(X))
    assert "copies of other rows: 100 rows" in str(copied.verdict_)


def test_copies_that_disagree_in_their_labels_stay_and_share_a_group():
    X, y = noisy(np.random.default_rng(1), 60)
    data, _ = read(pd.concat([X, X]), np.r_[y, 1 - y])
    assert same_partition(data.groups, np.tile(np.arange(60), 2))


@pytest.mark.parametrize(("columns", "times"), [(3, 2), (6, 3), (100, 2), (10, 8)])
def test_near_copies_share_a_group(columns, times):
    random = np.random.default_rng(columns)
    X, y = noisy(random, 80, columns)
    truth = np.tile(np.arange(80), times)
    near = X.iloc[truth] + 0.01 * random.normal(size=(len(truth), columns))
    data, schema = read(near, y.iloc[truth])
    assert pd.Series(data.groups).groupby(truth).nunique().max() == 1
    assert len(data.groups.unique()) >= 70
    assert "near copies" in schema.row_summary.notes[0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["normal", "rounded", "yes/no", "one column", "clusters", "mixed"])
def test_rows_that_are_alike_by_nature_stand_alone(kind, seed):
    random = np.random.default_rng(seed)
    normal, classes = random.normal(size=(400, 4)), random.integers(0, 20, 400)
    X = {
        "normal": normal,
        "rounded": normal.round(),
        "yes/no": normal > 0.3,
        "one column": normal[:, :1].round(2),
        "clusters": 30 * random.normal(size=(20, 4))[classes] + normal,
        "mixed": np.column_stack([normal[:, :3] > 0, normal[:, 3]]),
    }[kind]
    data, schema = read(X, np.where(np.arange(400) < 120, classes % 2, -1))
    assert schema.row_summary.copies <= 4
    assert data.groups is None or len(data.groups[data.labelled].unique()) >= 117


def test_copies_are_found_among_natural_repeats():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 2, (100, 4)), random.integers(0, 2, 100)
    assert len(read(np.tile(X, (3, 1)), np.tile(y, 3))[0]) == 100


@pytest.mark.parametrize("ignored", [(), ("customer",)])
def test_the_rows_of_one_customer_share_a_group(ignored):
    random = np.random.default_rng(0)
    X, y = noisy(random, 200)
    owners = random.integers(0, 80, 200)
    data, schema = read(
        X.assign(customer=[f"C{n}" for n in owners]), y, ReadOptions(ignored=ignored)
    )
    assert same_partition(data.groups, owners)
    assert data.x.values.shape[1] == 6
    assert "share a `customer`" in schema.row_summary.notes[0]


def test_given_groups_are_joined_by_copies():
    X, y = noisy(np.random.default_rng(0), 60)
    X.iloc[59] = X.iloc[0]
    groups = np.arange(60) // 3
    data, _ = read(X, y, groups=groups)
    assert same_partition(data.groups, np.where(groups == 19, 0, groups))


def test_with_times_a_customers_past_may_be_learnt_from():
    X, y = noisy(np.random.default_rng(0), 120)
    X["customer_id"] = np.arange(120) % 40
    data, _ = read(X, y, time=np.arange(120) // 40)
    assert data.groups is None


def test_a_held_out_row_bars_its_streamed_copies(monkeypatch):
    from semiprior.data import read as reading, subsample

    monkeypatch.setattr(reading, "LIMITS", subsample.PoolLimits(labelled=200))
    X, y = noisy(np.random.default_rng(0), 200)
    data, _ = read(pd.concat([X] * 3), np.tile(y, 3))
    barred = data.take(torch.arange(10, len(data))).stream.barred
    assert sum(np.isin(part.keys, barred).sum() for part in data.stream.parts()) == 30
