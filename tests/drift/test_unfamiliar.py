"""`unfamiliar` is uniform on rows like those of training, and near 1 on outliers."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import kstest

import semiprior as sp
from tests.customers import customers, quickly_fitted


def test_fresh_rows_are_uniform_though_their_dates_are_later(model):
    assert kstest(model.unfamiliar(customers(3000, 1, "2031-01-01")), "uniform").statistic < 0.06


@pytest.mark.parametrize("filled", [1.0, 0.03])
def test_they_are_so_with_few_rows_and_many_columns(filled):
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 800)) * (random.random((500, 800)) < filled)
    # Kolmogorov's 1% bound, for 50 rows that calibrate and 400 new ones.
    assert kstest(quickly_fitted(X[:100]).unfamiliar(X[100:]), "uniform").statistic < 0.245


@pytest.mark.parametrize(
    "cells",
    [
        {"age": 150},
        {"spent": 1e300},
        {"town": "Zug"},
        {"age": None},
        {"seen": pd.NaT},
        {"height": 183, "weight": 58},
    ],
    ids=str,
)
def test_outliers_are_near_1(model, cells):
    found = model.unfamiliar(customers(20, 1).assign(**cells))
    assert found.min() > 0.98 and found.max() <= 1


def test_a_row_between_clusters_is_unfamiliar_though_it_is_their_mean():
    turns = np.random.default_rng(0).uniform(0, 2 * np.pi, 600)
    ring = np.column_stack([np.sin(turns), np.cos(turns)])
    assert quickly_fitted(ring).unfamiliar(np.zeros((1, 2))) > 0.98


def test_the_case_of_a_category_does_not_count(model):
    rows = customers(50, 1)
    assert (
        model.unfamiliar(rows.assign(town=rows.town.str.upper())) == model.unfamiliar(rows)
    ).all()


def test_a_row_gets_the_same_alone_and_from_a_stored_model(model, tmp_path):
    rows = customers(30, 1)
    model.save(tmp_path / "m")
    stored = sp.load(tmp_path / "m")
    alone = [stored.unfamiliar(rows[at : at + 1])[0] for at in range(30)]
    np.testing.assert_allclose(alone, model.unfamiliar(rows), atol=1e-6)
    assert stored.drift(rows) == model.drift(rows)


def test_rows_of_one_group_do_not_vouch_for_each_other():
    X = np.random.default_rng(0).normal(size=(360, 30))
    groups = np.arange(60).repeat(10)
    model = sp.SemiSupervisedClassifier(method="supervised", steps=5, random_state=0)
    model.fit(X[groups], groups % 2, groups=groups)
    assert 0.3 < model.unfamiliar(X[60:]).mean() < 0.7


def sentences(words, rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"note": [" ".join(random.choice(words.split(), 6)) for _ in range(rows)]})


@pytest.mark.filterwarnings("ignore:the extra `text`")
def test_text_on_another_topic(words_alone):
    bank = "my card the payment was declined refund transfer account fee lost pin cash limit why"
    model = quickly_fitted(sentences(bank, 400, 0), text="note")
    usual, other = sentences(bank, 300, 1), sentences("the owl hunts mice at dusk in woods", 50, 1)
    assert model.unfamiliar(other).min() > 0.95
    assert 0.4 < model.unfamiliar(usual).mean() < 0.6
    assert model.drift(other).columns[0].shifted and not model.drift(usual).shifted
    usual.loc[:60, "note"] = None
    assert model.drift(usual).columns[0].change == "gaps: 0% → 20%"


class Noisy(torch.nn.Linear):
    def forward(self, images):
        return super().forward(images.flatten(1)) + torch.randn(1)


def test_images_and_a_network_that_draws():
    images = np.random.default_rng(0).random((400, 24, 24)) * np.linspace(0, 1, 24)
    network = Noisy(24 * 24, 1)
    before = torch.get_rng_state()
    model = quickly_fitted(images[:200], network=network)
    assert torch.equal(torch.get_rng_state(), before)
    turned = images[200:].transpose(0, 2, 1)
    assert model.unfamiliar(turned).min() > 0.95
    assert model.drift(turned).columns[0].shifted and not model.drift(images[200:]).shifted
