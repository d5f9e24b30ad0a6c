"""Rules that do not compile whole: the user is told, and messages correct the sums."""

import itertools
import warnings

import pytest
import torch

import semiprior as sp
from semiprior.inference.factored import Factored
from tests.enumeration import evaluated_by

GRID = """label x[0..5, 0..5] in 0..5
label sunny, warm
sunny -> warm
for r in 0..5: distinct(x[r, c] for c in 0..5)
for c in 0..5: distinct(x[r, c] for r in 0..5)"""


def logits_for(rules, rows=5):
    generator = torch.Generator().manual_seed(0)
    return 2 * torch.randn(rows, rules.width, generator=generator, dtype=torch.float64)


@pytest.mark.parametrize("is_cached", [False, True])
def test_one_warning_at_the_users_line_names_the_rules_and_the_queries(is_cached):
    budget = sp.Budget(size=3001 + is_cached)
    assert not is_cached or sp.Rules.parse(GRID, budget=budget).evaluator == "blocks"
    rules = sp.Rules.parse(GRID, budget=budget)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert not sp.RulePrior(rules).posterior(logits_for(rules)).exact
    (warning,) = caught
    assert warning.category is sp.ApproximationWarning and warning.filename == __file__
    text = str(warning.message)
    assert "<rules>:4: for r in" in text and "<rules>:5: for c in" in text and "sunny" not in text
    assert "`log_prob`" in text and "exact=True" in text


def test_exactness_can_be_demanded_even_once_blocks_are_cached():
    assert sp.Rules.parse(GRID, budget=sp.Budget(size=3000)).evaluator == "blocks"
    with pytest.raises(sp.RulesError, match=r"(?s)exact answers were asked for.*<rules>:4"):
        sp.Rules.parse(GRID, budget=sp.Budget(size=3000, exact=True))
    assert sp.Rules.parse("label a, b\na -> b", budget=sp.Budget(exact=True)).count() == 3


def test_the_command_line_warns_or_refuses(run, tmp_path):
    (tmp_path / "grid.rules").write_text(GRID)
    check = "rules check grid.rules --compile-seconds 0.1 --search-seconds 0.1"
    assert "grid.rules:4" in run(f"{check} --exact", status=2).err
    with warnings.catch_warnings(action="default"):
        assert run(check).err.count("blocks stand in") == 1


@pytest.mark.parametrize(
    "text",
    [
        "label t[0..7] in 0..2\nfor i in 1..7: t[i] != t[i - 1]",
        "label t[0..7] in 0..2\nfor i in 1..7, v in 0..2: soft 0.8: t[i - 1] = v -> t[i] = v",
        "label x[0..6]\ncount(x[i] for i in 0..3) = 2\ncount(x[i] for i in 3..6) <= 1",
    ],
)
def test_without_a_cycle_the_messages_are_exact(text):
    blocks, exact = (sp.RulePrior(evaluated_by(text, each)) for each in ("blocks", "circuit"))
    ours, truth = (prior.posterior(logits_for(prior.rules)) for prior in (blocks, exact))
    torch.testing.assert_close(ours.mean, truth.mean)
    torch.testing.assert_close(ours.log_prob(truth.mode), truth.log_prob(truth.mode))
    torch.testing.assert_close(ours.entropy(), truth.entropy())


def test_the_marginals_of_an_ordering_add_up_and_are_near_the_truth():
    text = "label x[0..6] in 0..6\ndistinct(x[i] for i in 0..6)"
    rules = sp.Rules.parse(text, budget=sp.Budget(size=300))
    assert rules.evaluator == "blocks"
    logits = logits_for(rules)
    orderings = torch.eye(7).double()[torch.tensor([*itertools.permutations(range(7))])].flatten(1)
    truth = (logits @ orderings.T).softmax(1) @ orderings
    marginals = sp.RulePrior(rules).posterior(logits).mean
    for axis in (1, 2):
        assert (marginals.view(-1, 7, 7).sum(axis) - 1).abs().max() < 0.02
    unconstrained_mode = logits.view(-1, 7, 7).softmax(2).flatten(1)
    assert (marginals - truth).abs().mean() < (unconstrained_mode - truth).abs().mean() / 3


def test_on_cycles_training_has_a_bound_and_an_estimator_its_gradients():
    text = """label x[0..3, 0..3] in 0..3
        for i in 0..3: distinct(x[i, j] for j in 0..3) and distinct(x[j, i] for j in 0..3)"""
    rules, exact = evaluated_by(text, "blocks"), evaluated_by(text, "circuit")
    logits = (2 * logits_for(rules, rows=24)).requires_grad_()
    ours, truth = (sp.RulePrior(each).posterior(logits) for each in (rules, exact))
    assert (ours.log_prob(truth.mode) <= truth.log_prob(truth.mode)).all()
    (gradients,) = torch.autograd.grad(ours.log_partition.sum(), logits)
    torch.testing.assert_close(Factored(rules).posterior(logits).mean, gradients)
    assert (ours.mean - truth.mean).abs().mean() < (gradients - truth.mean).abs().mean() / 2


def test_a_label_that_breaks_a_rule_which_no_block_holds_is_impossible(monkeypatch):
    monkeypatch.setattr("semiprior.circuits.compiler.blocks.MOST_BLOCKS", 1)
    rules = evaluated_by("label p, q, r in 0..2\np != q\nq != r\nr != p", "blocks")
    labels = torch.tensor([*itertools.product(range(3), repeat=3)])
    log_probs = sp.RulePrior(rules).posterior(torch.zeros(rules.width)).log_prob(labels)
    assert log_probs.isfinite().tolist() == [len({*row}) == 3 for row in labels.tolist()]
