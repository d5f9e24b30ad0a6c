"""What makes the verdict trustworthy, whichever learners there are."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, make_moons

from semiprior.evidence.labels import Labels
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.learners.scaling import best_scale
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.plan import Plan, plan_for
from semiprior.selection.splits import Split, splits_of
from semiprior.selection.stacking import combined, stacked_weights
from semiprior.training.run import Run
from tests.datasets import read, selected

QUICK = FitConfig(steps=20)


def hidden(classes, labelled):
    return np.where(np.arange(len(classes)) < labelled, classes, -1)


def with_labels(data, classes):
    return replace(data, evidence=(Labels(data.space, torch.tensor(classes)[:, None]),))


def held_out_logits(data, split):
    plan = Plan(default_learners(data, QUICK), [split])
    return cross_fit(plan, data, Run(0)).given.outputs


def assert_blind_to_held_out_labels(first, second, training, held_out):
    split = Split(torch.tensor(training), torch.tensor(held_out))
    ours, theirs = held_out_logits(first, split), held_out_logits(second, split)
    assert "recipe" in ours and ours.keys() == theirs.keys()
    for name in ours:
        assert ours[name].equal(theirs[name]), name


def test_no_learner_sees_a_held_out_label_not_even_to_scale_the_columns():
    points = np.random.default_rng(0).normal(size=(200, 6)) * [30, 1, 1, 1, 1, 1]
    by_large, by_small = hidden(points[:, 0] > 0, 150), hidden(points[:, 1:].sum(1) > 0, 150)
    by_small[:20] = by_large[:20]
    first, _ = read(points, by_large)
    second = with_labels(first, by_small)
    assert best_scale(first) != best_scale(second)
    assert_blind_to_held_out_labels(first, second, np.r_[:20, 150:200], np.r_[20:150])


def test_no_learner_sees_a_held_out_label_not_even_to_trust_the_graph():
    images, digits = load_digits(return_X_y=True)
    first, _ = read(images[:120].reshape(-1, 8, 8), hidden(digits[:120], 80))
    second = with_labels(first, hidden(np.r_[digits[:40], digits[43:123]], 80))
    assert_blind_to_held_out_labels(first, second, np.r_[:40, 80:120], np.r_[40:80])


def verdict_on(data, learners=None):
    plan = plan_for(data, QUICK, Run(0))
    return selected(data, replace(plan, learners=learners or plan.learners)).verdict


@pytest.mark.slow
def test_the_score_without_unlabelled_rows_is_that_of_a_fit_without_them():
    images, digits = load_digits(return_X_y=True)
    data, _ = read(images[:400], hidden(digits[:400], 30))
    whole, alone = verdict_on(data), verdict_on(data.take(data.labelled))
    assert whole.without_unlabelled == alone.estimate != whole.with_unlabelled
    assert default_learners(data) == default_learners(data.take(data.labelled))


@dataclass(frozen=True)
class Guesser:
    """Its model is a random direction, the same whichever rows it is given."""

    name: str
    given: list = field(default_factory=list, compare=False)

    def cost(self, data):
        return 1.0

    def fit(self, data, run):
        self.given.append((run.part, len(data.labelled), len(data), torch.initial_seed()))
        torch.manual_seed(int(self.name))
        return torch.nn.Linear(data.x.values.shape[1], data.space.width)


def test_each_learner_is_fitted_on_both_sides_with_the_same_labels_and_seed():
    points, classes = make_moons(100, random_state=0)
    learner = Guesser("0")
    verdict = verdict_on(read(points, hidden(classes, 30))[0], [learner])
    assert verdict.difference == 0 and verdict.conclusion == "unclear"
    for number in range(5):
        given, control = (each for each in learner.given if each[0] == f"fold {number}")
        assert given[1:3] == (24, 94) and control[1:3] == (24, 24) and given[3] == control[3]


def test_the_estimate_covers_the_choice_among_learners(monkeypatch):
    """Among many guessers, some mix fits any labels by chance."""
    random = np.random.default_rng(0)
    data, _ = read(random.normal(size=(40, 200)), np.arange(40) % 2)
    guessers = [Guesser(str(number)) for number in range(40)]
    out_of_fold = cross_fit(Plan(guessers, splits_of(data, Run(0))), data, Run(0)).given
    # So that the mix can keep many.
    monkeypatch.setattr("semiprior.selection.stacking._LEAST_SHARES", (0.04, 0.04))
    seen = combined(out_of_fold, stacked_weights(data, out_of_fold))
    assert ((seen > 0) == data.known[out_of_fold.rows]).float().mean() > 0.75
    estimate = verdict_on(data, guessers).estimate
    assert estimate == pytest.approx(0.5, abs=0.16)  # two errors
