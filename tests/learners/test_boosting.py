"""Boosted trees as tensors, and categories with very many values."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import semiprior as sp
from semiprior.data.options import ReadOptions
from semiprior.export.model import write_onnx
from semiprior.learners import boosting
from semiprior.training.run import Run
from tests.datasets import read


@pytest.mark.parametrize("values", [(0, 1), (0, 1, 3), (1, 3)])
def test_the_tensors_give_scikit_learns_probabilities(monkeypatch, values):
    grown = []

    class Kept(boosting.HistGradientBoostingClassifier):
        def fit(self, *arguments):
            grown.append(self)
            return super().fit(*arguments)

    monkeypatch.setattr(boosting, "HistGradientBoostingClassifier", Kept)
    random = np.random.default_rng(0)
    points = random.normal(size=(300, 3)).round(1)
    classes = np.array(values)[
        np.digitize(points[:, 0] * points[:, 1], [0, 0.5][: len(values) - 1])
    ]
    data, _ = read(points, classes, ReadOptions(sp.Rules.parse(f"label y in 0..{values[-1]}")))
    model = boosting.Boosting(rounds=(10, 10)).fit(data, Run(0))
    found = model(data.x.values)[:, list(values)].softmax(1)
    np.testing.assert_allclose(found, grown[0].predict_proba(data.x.values.numpy()), atol=1e-5)


def shops(rows, seed):
    random, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(0, 3, 700)
    shop = random.integers(700, size=rows)
    chances = 1 / (1 + np.exp(-effects[shop]))
    frame = pd.DataFrame({"shop": [f"s{at}" for at in shop], "x": random.normal(size=rows)})
    return frame, random.random(rows) < chances, chances


def test_a_category_with_very_many_values_is_learnt_stored_and_exported(tmp_path):
    (train, y, _), (test, truth, best) = shops(3500, 0), shops(1000, 1)
    data, schema = read(train, y)
    torch.manual_seed(0)
    logits = boosting.Boosting().fit(data, Run(0))(schema.encoder.encode(test, None, None))
    assert roc_auc_score(truth, logits[:, 0]) > roc_auc_score(truth, best) - 0.06

    few = sp.SemiSupervisedClassifier(steps=5, weight=0, random_state=0)
    few.fit(train, np.where(np.arange(3500) < 700, y, -1)).save(tmp_path / "m")
    model, test = sp.load(tmp_path / "m"), test.assign(shop=["new", *test.shop[1:]])
    assert {"boosting", "words"} & set(model.verdict_.chosen)
    assert model.logits(test).equal(few.logits(test))
    write_onnx(model, tmp_path / "m.onnx")
    feeds = {"shop": test.shop.to_numpy(object), "x": test.x.to_numpy()}
    (exported,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["logits"], feeds)
    np.testing.assert_allclose(exported, model.logits(test), atol=1e-5)
