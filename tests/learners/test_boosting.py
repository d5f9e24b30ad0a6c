"""Boosted trees as tensors, and categories with very many values."""

import subprocess
import sys

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import semiprior as sp
from semiprior.data.block_store import Bins, Block
from semiprior.data.options import ReadOptions
from semiprior.export.model import write_onnx
from semiprior.learners import boosting
from semiprior.learners.learner import fit_seeded
from semiprior.training.boosting import Booster
from semiprior.training.run import Run
from tests.datasets import read


def products(rows, values=(0, 1)):
    points = np.random.default_rng(0).normal(size=(rows, 3)).round(1)
    cuts = [0.005, 0.505][: len(values) - 1]
    return points, np.array(values)[np.digitize(points[:, 0] * points[:, 1], cuts)]


def test_the_tensors_give_the_logits_of_lightgbms_own_weighted_objective():
    points, classes = products(600)
    data, _ = read(points, classes)
    features, weights = data.x.values.numpy(), np.resize(np.float32([0.5, 1.5]), len(data))
    settings = {"learning_rate": 0.05, "num_leaves": 4, "min_data_in_leaf": 1, "lambda_l2": 2.0}
    bins = Bins.of(features)
    booster = Booster(bins, torch.zeros(1), [0], **settings)
    block = Block(data.space, bins.numbers(features), data.known, weights)
    assert [*booster.grow([lambda: block], None, 20, seed=0)] == [0.5, 1]

    settings |= {"objective": "binary", "boost_from_average": False, "min_data_in_bin": 1}
    rows = lightgbm.Dataset(features, data.known[:, 0].numpy(), weight=weights)
    peer = lightgbm.train(settings | {"verbosity": -1, "num_threads": 1}, rows, 20)
    found = booster.model(3, 0, torch.zeros(1, 1))(data.x.values)[:, 0]
    np.testing.assert_allclose(found, peer.predict(features, raw_score=True), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("values", [(0, 1), (0, 1, 3), (1, 3)])
def test_the_values_that_occur_are_learnt_and_a_seed_fixes_the_trees(values):
    points, classes = products(900, values)
    how, found = ReadOptions(sp.Rules.parse(f"label y in 0..{values[-1]}")), []
    for _ in range(2):
        data, _ = read(points[:700], classes[:700], how)
        found.append(fit_seeded(boosting.Boosting(), data, Run(0))(data.x.values))
    assert torch.equal(*found)
    assert (data.space.posterior(found[0]).mode == data.known).float().mean() > 0.95


def test_a_label_is_learnt_from_the_partial_labels_that_the_rules_tie_to_it():
    points, classes = products(400)
    labels = pd.DataFrame({"a": classes, "b": np.where(np.arange(400) < 10, classes, None)})
    data, _ = read(points, labels, ReadOptions(sp.Rules.parse("label a, b\na <-> b")))
    logits = fit_seeded(boosting.Boosting(), data, Run(0))(data.x.values)
    assert (data.space.posterior(logits).mode[:, 1] == data.known[:, 0]).float().mean() > 0.95


def test_features_that_cannot_be_split_give_the_base_rate():
    data, _ = read(np.arange(120)[:, None] == 0, np.arange(120) % 4 == 0)
    chances = fit_seeded(boosting.Boosting(), data, Run(0))(data.x.values).sigmoid()
    np.testing.assert_allclose(chances, data.known.float().mean(), atol=0.02)


def test_macos_gets_one_thread_and_no_booster_without_openmp(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    assert Booster(Bins.of(np.eye(2, dtype="f4")), torch.zeros(1), [0])._threads == 1

    class NoOpenMp:
        def find_spec(self, *_):
            raise OSError("Library not loaded: @rpath/libomp.dylib")

    monkeypatch.undo()
    data, _ = read(*products(200))
    monkeypatch.setattr(boosting, "lightgbm_loads", boosting.lightgbm_loads.__wrapped__)
    with pytest.warns(RuntimeWarning, match="brew install libomp"), monkeypatch.context() as mac:
        mac.delitem(sys.modules, "lightgbm")
        mac.setattr(sys, "meta_path", [NoOpenMp()])
        assert boosting.Boosting().cost(data) is None


def shops(rows, seed):
    random, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(0, 3, 700)
    shop = random.integers(700, size=rows)
    chances = 1 / (1 + np.exp(-effects[shop]))
    frame = pd.DataFrame({"shop": [f"s{at}" for at in shop], "x": random.normal(size=rows)})
    return frame, random.random(rows) < chances, chances


@pytest.mark.slow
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

    test.to_csv(tmp_path / "t.csv", index=False)
    script = "import sys, semiprior as sp; sp.load('m').predict(sp.read_table('t.csv'))"
    script += "; assert 'lightgbm' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
