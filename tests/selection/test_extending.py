"""A learner, a kind of evidence and a metric that the source knows nothing of."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from semiprior.decisions.metrics import Accuracy
from semiprior.evidence.evidence import Evidence
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.selection.plan import plan_for
from semiprior.training.run import Run
from tests import datasets
from tests.datasets import read


class Parity(torch.nn.Module):
    def forward(self, features):
        return features[:, :5].prod(1, keepdim=True)


class ParityLearner:
    name = "parity"

    def cost(self, data):
        return 0.0

    def fit(self, data, run):
        return Parity()


@dataclass(frozen=True)
class Votes(Evidence):
    """A guess at each row's only label, or −1, that is right with the chance `trust`."""

    votes: torch.Tensor
    trust: float = 0.9

    def covers(self, rows):
        return self.votes[rows] >= 0

    def log_likelihood(self, belief, rows):
        agrees = belief.log_prob(self.votes[rows, None]).exp()
        return (self.trust * agrees + (1 - self.trust) * (1 - agrees)).log()

    def take(self, rows):
        return replace(self, votes=self.votes[rows])


class Balanced(Accuracy):
    def value(self, answers, truth, weight):
        classes = truth[:, 0]
        hits = (
            torch.zeros(2).double().index_add(0, classes, weight * (answers.labels == truth)[:, 0])
        )
        return (hits / torch.zeros(2).double().index_add(0, classes, weight)).mean()


def selected(data, more=(), metric=None):
    plan = plan_for(data, FitConfig(steps=30), Run(0))
    return datasets.selected(data, replace(plan, learners=[*plan.learners, *more]), metric)


def test_a_new_learner_is_tried_mixed_in_and_judged():
    points = np.random.default_rng(0).choice([-1.0, 1.0], (300, 12))
    classes = (points[:, :5].prod(1) > 0).astype(int)
    data, _ = read(points, np.r_[classes[:60], [-1] * 240])
    network, verdict, *_ = selected(data, [ParityLearner()])
    assert next(iter(verdict.chosen)) == "parity" and verdict.estimate > 0.95
    assert ((network(data.x.values)[:, 0] > 0).numpy() == classes).mean() > 0.95


@pytest.fixture
def voted():
    """Twenty labels are too few for thirty columns. A tenth of the 480 votes are wrong."""
    random = np.random.default_rng(0)
    points = random.normal(size=(500, 30))
    classes = (points.sum(1) > 0).astype(int)
    votes = np.r_[[-1] * 20, classes[20:] ^ (random.random(480) < 0.1)]
    data, _ = read(points, np.r_[classes[:20], [-1] * 480])
    return data, data.with_evidence(Votes(torch.tensor(votes))), classes


def test_every_learner_gains_from_a_new_kind_of_evidence(voted):
    *both, classes = voted
    for learner in default_learners(both[0], FitConfig(steps=100)):
        models = [learner.fit(data, Run(0)) for data in both]
        without, with_votes = (
            ((model(both[0].x.values)[:, 0] > 0).numpy() == classes).mean() for model in models
        )
        assert with_votes > without + 0.05, learner.name


@pytest.mark.slow
def test_new_evidence_is_pooled_by_bayes_rule_and_never_scored(voted):
    _, data, _ = voted
    no, yes = data.proportions.tolist()
    is_yes = data.evidence[1].votes[20:] == 1
    odds = torch.where(is_yes, 9, 1 / 9) * yes / no
    np.testing.assert_allclose(data.targets[20:, 1], odds / (1 + odds), atol=1e-5)
    assert selected(data).verdict.rows == 20


@pytest.mark.slow
def test_the_verdict_goes_by_a_new_metric():
    random = np.random.default_rng(0)
    classes = (random.random(120) < 0.2).astype(int)
    data, _ = read(random.normal(size=(120, 2)) + classes[:, None], classes)
    _, verdict, held_out = selected(data, metric=Balanced())
    expected = balanced_accuracy_score(classes[held_out.positions], held_out.outputs[:, 0] > 0)
    assert verdict.estimate == pytest.approx(expected) and verdict.commonest == 0.5
