"""The intervals hold the share that simulation knows, and are Wilson's where no model helps."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from semiprior.shares.confusions import Confusions
from semiprior.shares.estimate import LabelledRows
from semiprior.shares.intervals import from_labels

USUAL = np.array([0.6, 0.37, 0.03])


def drawn(random, rows, shares=USUAL, gap=2.0):
    """States, and the probabilities of the best model for the usual shares."""
    states = random.choice(3, rows, p=shares)
    scores = random.normal(size=(rows, 3)) + gap * np.eye(3)[states]
    return states, softmax(gap * scores + np.log(USUAL), 1)


def holds(interval, states):
    truth = np.eye(3)[states].mean(0)
    return (interval.low - 1e-9 <= truth) & (truth <= interval.high + 1e-9)


def sampled(states, chances, is_picked, **more):
    return LabelledRows(np.where(is_picked, states, -1), chances, is_picked, states < 0, **more)


@pytest.mark.parametrize(("hits", "rows"), [(0, 30), (3, 40), (50, 100)])
def test_labels_alone_give_wilsons_interval(hits, rows):
    found = from_labels((np.arange(rows) < hits)[:, None].astype(float), 10**12)
    wanted = binomtest(hits, rows).proportion_ci(method="wilson")
    assert (found.low[0], found.high[0]) == pytest.approx(tuple(wanted), abs=1e-6)


def test_a_biased_model_is_corrected_and_still_narrows_the_interval():
    random, every = np.random.default_rng(0), np.arange(1500)
    states, chances = drawn(random, 1500, [0.3, 0.67, 0.03])
    found = [
        sampled(states, chances, random.random(1500) < 0.1).shares(every)[0] for _ in range(200)
    ]
    assert np.mean([holds(each, states) for each in found], 0).min() >= 0.92
    assert np.mean([each.share[0] for each in found]) == pytest.approx(
        np.mean(states == 0), abs=0.005
    )
    by_labels = 2 * 1.96 * np.sqrt(0.3 * 0.7 / 150)
    assert np.mean([each.high[0] - each.low[0] for each in found]) < 0.7 * by_labels


def test_a_small_group_in_which_the_model_fails_is_covered():
    random, group = np.random.default_rng(0), np.arange(120)
    states, chances = drawn(random, 1500, gap=3.0)
    states[group] = np.where(random.random(120) < 0.5, 2, states[group])
    found = [
        sampled(states, chances, random.random(1500) < 0.1).shares(group)[0] for _ in range(150)
    ]
    assert np.mean([holds(each, states[group]) for each in found], 0).min() >= 0.9


def test_labels_that_were_picked_by_cluster_widen_the_interval():
    random, clusters, every = np.random.default_rng(0), np.arange(2000) // 10, np.arange(2000)
    states, chances = (each[clusters] for each in drawn(random, 200, gap=1.0))
    covered = {"aware": [], "naive": []}
    for _ in range(100):
        is_picked = (random.random(200) < 0.15)[clusters]
        for name, own in [("aware", clusters), ("naive", None)]:
            found = sampled(states, chances, is_picked, clusters=own).shares(every)[0]
            covered[name].append(holds(found, states)[0])
    assert np.mean(covered["naive"]) < 0.7 < 0.9 < np.mean(covered["aware"])


@pytest.mark.parametrize("shift", ["label", "covariate"])
def test_confusions_cover_either_kind_of_shift(shift):
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        states, chances = drawn(random, 300, gap=1.5)
        confusions = Confusions.of(np.eye(3)[states], chances)
        states, chances = drawn(random, 1500, [0.2, 0.6, 0.2] if shift == "label" else USUAL, 1.5)
        kept = chances[:, 1] > (0.5 if shift == "covariate" else 0)
        covered.append(holds(confusions.interval(chances[kept].mean(0), kept.sum()), states[kept]))
    assert np.mean(covered, 0).min() >= 0.9
