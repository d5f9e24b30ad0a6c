"""Metrics against scikit-learn's, and decisions against enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings, strategies as st
from sklearn import metrics

import semiprior as sp
from semiprior.decisions.by_label import F1, Balanced
from semiprior.decisions.costs import read_costs
from semiprior.decisions.goals import Goal
from semiprior.decisions.metrics import Answers, measure
from semiprior.decisions.policy import decided
from semiprior.inference.factored import Factored


def expected(name, truth, predicted, chances, weight):
    classes, given = chances.shape[1], {"sample_weight": weight}
    if name in ("auc", "average-precision"):
        area = metrics.roc_auc_score if name == "auc" else metrics.average_precision_score
        counted = [1] if classes == 2 else range(classes)
        return np.mean([area(truth == k, chances[:, k], **given) for k in counted])
    if name == "f1":
        return metrics.f1_score(
            truth, predicted, average="binary" if classes == 2 else "macro", **given
        )
    if name == "balanced":
        return metrics.balanced_accuracy_score(truth, predicted, **given)
    return -metrics.log_loss(truth, chances, **given)


@pytest.mark.parametrize("name", ["balanced", "f1", "auc", "average-precision", "log-loss"])
@settings(max_examples=20)
@given(seed=st.integers(0, 999), classes=st.integers(2, 4))
def test_values(name, seed, classes):
    random = np.random.default_rng(seed)
    truth, predicted = (
        np.r_[range(classes), random.integers(classes, size=30)],
        random.integers(classes, size=30 + classes),
    )
    counts = random.integers(1, 4, (len(truth), classes))  # with ties
    chances, weight = counts / counts.sum(1, keepdims=True), random.random(len(truth)) + 0.1
    answers = Answers(torch.tensor(predicted)[:, None], {"y": chances})
    found = measure(
        Goal(name, {"y": 1}).metric, answers, torch.tensor(truth)[:, None], torch.tensor(weight)
    )
    assert found.value == pytest.approx(expected(name, truth, predicted, chances, weight))


def test_the_standard_error_of_the_auc_is_its_spread_over_samples():
    random, found = np.random.default_rng(0), []
    for _ in range(300):
        truth = random.random(400) < 0.15
        chances = 1 / (1 + np.exp(-truth.astype(float) - random.normal(size=400)))
        answers = Answers(torch.zeros(400, 1).long(), {"y": np.c_[1 - chances, chances]})
        found.append(measure(Goal("auc").metric, answers, torch.tensor(truth).long()[:, None]))
    spread = np.std([each.value for each in found])
    assert np.mean([each.error for each in found]) == pytest.approx(spread, rel=0.12)


def decisions(metric, rules, logits, known=None):
    space, logits = Factored(rules), torch.tensor(logits, dtype=torch.float64)
    known = (
        torch.full((len(logits), len(rules.names)), -1) if known is None else torch.tensor(known)
    )
    posterior = space.posterior(logits, known).given(known)
    states = space.layout.probabilities(posterior.mean).split(space.layout.sizes, 1)
    chances = {name: each.numpy() for name, each in zip(rules.labels, states, strict=True)}
    policy = metric.policy(chances, torch.ones(len(logits)))
    return decided(policy, space, posterior, known).numpy(), chances


@settings(max_examples=25)
@given(st.integers(0, 999))
def test_costs_give_the_valid_answer_of_least_expected_cost(seed):
    random = np.random.default_rng(seed)
    rules = sp.Rules.parse(
        "label kind in {a, b, c}\nlabel flag\ninput wet\n"
        "flag -> kind != a\nwet -> kind != c\nsoft 0.9: flag"
    )
    by_kind, by_flag = random.integers(-2, 9, (3, 3)), random.integers(0, 9, (2, 2))
    rows = [("abc"[t], "abc"[p], by_kind[t, p]) for t, p in np.ndindex(3, 3)]
    rows += [(bool(t), bool(p), by_flag[t, p]) for t, p in np.ndindex(2, 2)]
    costs = read_costs(pd.DataFrame(rows, columns=["truth", "predicted", "cost"]), rules)
    known = np.c_[np.full(12, -1), random.integers(-1, 2, 12), random.integers(0, 2, 12)]
    found, chances = decisions(costs, rules, random.normal(size=(12, 4)), known)
    for row, (kind, flag, _) in enumerate(found):
        losses = np.add.outer(chances["kind"][row] @ by_kind, chances["flag"][row] @ by_flag)
        valid = [
            (k, f)
            for k, f in itertools.product(range(3), range(2))
            if not (f and k == 0) and not (known[row, 2] and k == 2) and known[row, 1] in (-1, f)
        ]
        assert (kind, flag) in valid
        assert losses[kind, flag] == pytest.approx(min(losses[each] for each in valid), abs=1e-2)


def test_f1_and_balanced_accuracy_get_the_best_threshold():
    logits, rules = np.random.default_rng(0).normal(-3, 1.5, (2000, 1)), sp.Rules.parse("label y")
    found, chances = decisions(F1(), rules, logits)
    ranked = np.sort(chances["y"][:, 1])[::-1]
    scores = 2 * ranked.cumsum() / (ranked.sum() + np.arange(1, 2001))
    assert abs(found.sum() - (scores.argmax() + 1)) <= 2
    found, _ = decisions(Balanced(), rules, logits)
    assert abs(found.sum() - (ranked > ranked.mean()).sum()) <= 5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("maybe", "yes", 1)], "row 0: `maybe` is not a value of `y`"),
        ([("no", "yes", "high"), ("yes", "no", "1")], "row 0: `cost` must be a number, not `high`"),
        ([("no", "yes", "1"), ("yes", "no", ">50")], "row 1: `cost` must be a number, not `>50`"),
        ([("no", "yes", 1), ("no", "yes", 2)], "row 1: each pair .* one cost"),
        ([("no", "yes", "high")], "row 0: .* a number"),
    ],
)
def test_a_wrong_table_of_costs(rows, message):
    with pytest.raises(sp.DataError, match=message):
        read_costs(
            pd.DataFrame(rows, columns=["truth", "predicted", "cost"]), sp.Rules.parse("label y")
        )


def test_costs_say_what_they_assume():
    with pytest.warns(UserWarning, match="1 kind of mistake in `y` will cost 1"):
        read_costs({("yes", "no"): 5}, sp.Rules.parse("label y"))
    with pytest.raises(sp.DataError, match="column `label`"):
        read_costs({("yes", "no"): 5}, sp.Rules.parse("label y, z"))
