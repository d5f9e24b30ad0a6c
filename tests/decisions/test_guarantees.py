"""Promises, on scores whose truth is known."""

import numpy as np
import pytest

import semiprior as sp
from semiprior.decisions.conformal import Guarantees


def rows(random, count):
    """A model that is too sure: the truth has its logits halved."""
    logits = random.normal(-3, 4, count)
    return 1 / (1 + np.exp(-logits)), random.random(count) < 1 / (1 + np.exp(-logits / 2))


def marks(chances, truth):
    return (
        np.where(truth, chances, 1 - chances),
        np.maximum(chances, 1 - chances),
        (chances > 0.5) == truth,
    )


@pytest.mark.parametrize("by_class", [False, True])
def test_promises_are_seldom_broken_and_not_idle(by_class):
    random, found = np.random.default_rng(0), []
    chances, truth = rows(random, 100_000)
    of_truth, confidence, is_right = marks(chances, truth)
    for _ in range(60):
        at, weight = random.integers(len(truth), size=600), np.ones(600)
        if by_class:
            at = np.r_[*(random.choice(np.flatnonzero(truth == each), 300) for each in (0, 1))]
            weight = np.where(truth[at], truth.mean(), 1 - truth.mean())
        promises = Guarantees.of(of_truth[at], confidence[at], is_right[at], weight)
        filled = confidence >= promises.least_confidence(0.15)
        covered = is_right | (of_truth >= promises.least_probability(0.9))
        found.append(
            [covered.mean(), filled.mean(), (~is_right & filled).sum() / max(filled.sum(), 1)]
        )
    covered, filled, wrong = np.array(found).T
    assert (covered < 0.9).mean() <= 0.1 and covered.mean() < 0.935
    assert (wrong > 0.15).mean() <= 0.1 and filled.mean() > 0.4


def test_too_few_rows_are_told_how_many_it_takes():
    def sure(count):
        return Guarantees.of(np.ones(count), np.ones(count), np.ones(count, bool), np.ones(count))

    assert 0.95**90 < 0.01 < 0.95**89
    assert sure(90).least_confidence(0.05) == 1
    for promise in (
        lambda: sure(89).least_confidence(0.05),
        lambda: sure(89).least_probability(0.95),
    ):
        with pytest.raises(sp.SemipriorError, match=r"at least 90 held-out rows.* has 89"):
            promise()
