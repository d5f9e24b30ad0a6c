"""Confidence allows for few labels, falls away from the data, and is right under blocks."""

import itertools

import numpy as np
import pytest

import semiprior as sp
from semiprior.circuits.budget import Budget


def two_clouds(rows, seed):
    truth, points = np.arange(rows) % 2, np.random.default_rng(seed).normal(size=(rows, 4))
    points[:, 0] += 1.5 * truth
    return points, truth


@pytest.mark.slow
@pytest.mark.parametrize("labels", [6, 14])
def test_few_labels_give_modest_confidence(labels):
    gaps = []
    for seed in range(3):
        (points, truth), (new, answers) = two_clouds(120, seed), two_clouds(1000, 10 + seed)
        model = sp.SemiSupervisedClassifier(steps=40, random_state=seed)
        model.fit(points, np.where(np.arange(120) < labels, truth, -1))
        gaps.append(model.predictions(new).confidence.mean() - model.score(new, answers))
    assert np.mean(gaps) < 0.1


def test_confidence_falls_away_from_the_data_and_answers_stay(tmp_path):
    points, truth = two_clouds(300, 0)
    points[:, 0] += 4 * truth
    model = sp.SemiSupervisedClassifier(method="supervised", steps=100, random_state=0)
    model.fit(points, truth).save(tmp_path / "m")
    model = sp.load(tmp_path / "m")
    assert np.median(model.predictions(points).confidence) > 0.95
    far = 10 * np.random.default_rng(1).normal(size=(500, 4))
    assert np.median(model.predictions(far).confidence) < 0.6
    assert (model.predict(far) == (model.network_(model.encoded(far))[:, 0] > 0).numpy()).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::semiprior.ApproximationWarning")
@pytest.mark.parametrize("soft", ["", "soft 0.9: r[0] < r[1]"])
@pytest.mark.parametrize("peak", [0, 3, 6])
def test_probabilities_under_blocks_are_within_a_tenth_of_enumeration(peak, soft):
    text = f"label r[0..5] in 0..5\ndistinct(r[i] for i in 0..5)\n{soft}"
    rules = sp.Rules.parse(text, budget=Budget(size=100))
    weights = np.exp(peak * np.eye(6) + np.random.default_rng(peak).normal(size=(8, 6, 6)))
    chances = weights / weights.sum(axis=2, keepdims=True)
    found = sp.constrain(rules, [*chances.transpose(1, 0, 2)])
    assert rules.evaluator == "blocks"

    orders = np.array([*itertools.permutations(range(6))])
    exact = chances[:, np.arange(6), orders].prod(axis=2)
    exact *= np.where(orders[:, 0] < orders[:, 1], 9, 1) if soft else 1
    exact /= exact.sum(axis=1, keepdims=True)
    told = ~np.isnan(found.confidence)
    assert told.sum() >= 6
    np.testing.assert_allclose(found.confidence[told], exact.max(axis=1)[told], atol=0.1)
    for at, ours in enumerate(found.probabilities.values()):
        marginals = exact @ np.eye(6)[orders[:, at]]
        np.testing.assert_allclose(ours[told], marginals[told], atol=0.1)
