import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import semiprior as sp
from semiprior.learners.methods import METHODS
from tests.animals import LABELS, RULES, animals


def log_probabilities(method, rules, frame, labels, **options):
    model = sp.SemiSupervisedClassifier(rules, method, steps=30, random_state=0, **options)
    predictions = model.fit(frame.drop(columns=labels), frame[labels]).predictions(frame)
    assert model.rules_.allows(predictions.assignments).all()
    return np.log(predictions.probability_table().to_numpy() + 1e-30)


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted(set(METHODS) - {"auto", "supervised", "gaussian"}))
@pytest.mark.parametrize(
    "text",
    [RULES, 'label kind in {bird, None, "007"}\nlabel flies, swims\nflies <-> kind = bird'],
    ids=["inputs", "classes"],
)
def test_each_method_decodes_validly_and_its_prior_has_an_effect(method, text):
    frame, rules = animals(60, 12).drop(columns="id"), sp.Rules.parse(text)
    weak, strong = (log_probabilities(method, rules, frame, LABELS, weight=w) for w in (1e-12, 1.0))
    assert np.abs(weak - strong).max() > 1e-2


@pytest.mark.parametrize(
    "method", ["gaussian", sp.EntropyPrior(), sp.GaussianMixturePrior((0, 3), 1)]
)
def test_two_classes(method):
    features, classes = make_blobs(80, centers=2, random_state=1)
    frame = pd.DataFrame(features, columns=["u", "v"]).assign(y=pd.Series(classes[:10]))
    weak, strong = (log_probabilities(method, None, frame, ["y"], weight=w) for w in (1e-12, 1.0))
    assert np.abs(weak - strong).max() > 1e-2


def test_unpaired_labels_set_the_proportions():
    features = np.random.default_rng(0).normal(size=(300, 4))
    y = np.r_[0, 1, 0, 1, np.full(296, -1)]
    model = sp.SemiSupervisedClassifier(method="recipe", steps=200, random_state=0)
    shares = [
        model.fit(features, y, np.arange(500) < n).predict(features).mean() for n in (75, 425)
    ]
    assert shares == pytest.approx([0.15, 0.85], abs=0.15)


def test_a_label_seen_once_is_not_learnt_by_heart_but_a_common_one_is_learnt():
    features = np.random.default_rng(0).normal(size=(400, 12))
    labels = pd.DataFrame(features > 0).add_prefix("y").assign(rare=np.arange(400) == 0)
    model = sp.SemiSupervisedClassifier(method="supervised", steps=300, random_state=0)
    chances = model.fit(features[:100], labels[:100]).predictions(features).probabilities
    assert chances["rare"][:, 1].max() < 0.1 and chances["rare"][:, 1].min() > 0.002
    assert ((chances["y0"][100:, 1] > 0.5) == labels.y0[100:]).mean() > 0.8
