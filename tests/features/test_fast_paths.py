"""The quick ways for many rows or columns give what the plain ones do."""

import time

import numpy as np
import pandas as pd
import pytest
import torch

import semiprior as sp
from semiprior.errors import DataError
from semiprior.features.columns import encode_features, learn_features
from semiprior.features.embeddings import Embedder
from semiprior.features.neighbours import directions, nearest
from semiprior.inference.cores import map_concurrently
from tests.animals import animals
from tests.persist.test_model_file import STORED


@pytest.mark.parametrize(("width", "spread"), [(2, 1e-3), (30, 1.0), (3, 0.0)])
def test_screening_finds_the_neighbours_of_a_full_sort(width, spread):
    random = torch.Generator().manual_seed(0)
    queries, points = (
        directions(spread * torch.randn(count, width, generator=random, dtype=torch.float64))
        for count in (300, 1003)
    )
    positions, _ = nearest(queries, points, 10, is_long=True)
    cosines = queries @ points.T
    expected = cosines.sort(descending=True).values[:, :10]
    torch.testing.assert_close(cosines.gather(1, positions), expected, rtol=0, atol=1e-15)


def test_typed_columns_are_encoded_as_their_texts_are():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "count": random.integers(0, 90, 50).astype("int8"),
            "kind": random.choice(["a", "b"], 50),
            "gappy": np.where(random.random(50) < 0.2, np.nan, random.normal(size=50)),
            "flag": random.random(50) < 0.5,
            "far": random.normal(size=50),
        }
    )
    features, rows = learn_features(table, {}, {}), np.r_[7, 3, 3, 20:40]
    table.loc[3, "far"], table.loc[21, "far"] = 1e9, np.nan
    texts = table.astype(str).mask(table.isna())
    found, expected = (encode_features(features, x, rows, Embedder()) for x in (table, texts))
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(DataError, match="row 7: `far`"):
        encode_features(
            features, table.assign(far=table.far.mask(table.index == 7, np.inf)), None, Embedder()
        )


def test_batches_come_back_in_order_and_an_error_in_its_turn():
    def answer(number):
        time.sleep(0.01 * (number % 2 == 0))
        return 12 // (6 - number)

    before, found = torch.get_num_threads(), []
    torch.set_num_threads(2)
    try:
        with pytest.raises(ZeroDivisionError):
            for each in map_concurrently(answer, range(9)):
                found.append(each)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    assert found == [2, 2, 3, 4, 6, 12]


@pytest.mark.parametrize("name", ["classifier-1", "classes-1", "classes-3"])
def test_very_many_rows_get_the_answers_of_a_few(name, monkeypatch):
    model = sp.load(STORED / f"{name}.model")
    points = np.random.default_rng(0).normal(size=(70, 2))
    table = animals(70, seed=2) if name == "classifier-1" else points
    few = model.logits(table)
    monkeypatch.setattr("semiprior.estimators.predictor._MANY_ROWS", 1)
    torch.testing.assert_close(model.logits(table), few, rtol=0, atol=1e-9)
    assert "for_many_rows" in vars(model.model_)
