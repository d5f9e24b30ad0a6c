"""Derived columns under the priors, against enumeration and a plain dynamic programme."""

import itertools
import math
import runpy
from pathlib import Path

import pytest
import torch

import semiprior as sp

SMALL = "label a, b in 0..2\nderived total in 0..4\nlabel loud\nderived odd\n"
SMALL += "a + b = total\nodd <-> total in {1, 3}\nloud -> total > 0\nsoft 0.8: odd -> loud"
MANY = "\nlabel spare[0..4]"  # too many valid labels to list


def addition(digits):
    last = digits - 1
    return sp.Rules.parse(f"""
        label a[0..{last}], b[0..{last}] in 0..9
        derived carry[0..{digits}] in 0..1
        derived total[0..{digits}] in 0..9
        carry[0] = 0
        for i in 0..{last}: a[i] + b[i] + carry[i] = total[i] + 10*carry[i + 1]
        total[{digits}] = carry[{digits}]
    """)


def enumerated(logits):
    """Each valid (a, b, total, loud, odd), and its unnormalised log-probability."""
    rows = [
        (a, b, a + b, loud, (a + b) % 2)
        for a, b, loud in itertools.product(range(3), range(3), range(2))
        if a + b or not loud
    ]
    scores = [
        logits[a] + logits[3 + b] + loud * logits[6] + math.log(0.25) * (odd and not loud)
        for a, b, _, loud, odd in rows
    ]
    return torch.tensor(rows), torch.stack(scores)


@pytest.mark.parametrize("more, evaluator", [("", "listed"), (MANY, "circuit")])
def test_the_posterior_is_that_of_the_labels_alone(more, evaluator):
    rules = sp.Rules.parse(SMALL + more)
    assert (rules.evaluator, rules.derived) == (evaluator, ["total", "odd"])
    assert rules.labels[:3] == list(rules.slices)[:3] == ["a", "b", "loud"]
    logits = torch.randn(rules.width, dtype=torch.float64, generator=torch.Generator())
    rows, scores = enumerated(logits)
    chances, posterior = scores.softmax(0), sp.RulePrior(rules).posterior(logits)
    known = torch.full((len(rules.names),), -1).index_fill(0, torch.tensor(2), 3)
    is_three = rows[:, 2] == 3

    close = torch.testing.assert_close
    close(posterior.log_prob(known), chances[is_three].sum().log())
    close(posterior.marginal("total"), rows[:, 2].bincount(chances))
    close(
        posterior.mean[3:7],
        torch.cat([rows[:, 1].bincount(chances), chances @ rows[:, 3:4].double()]),
    )
    assert posterior.mode[:5].tolist() == rows[scores.argmax()].tolist()
    assert (
        posterior.given(known).mode[:5].tolist()
        == rows[is_three][scores[is_three].argmax()].tolist()
    )
    assert rules.allows(posterior.sample([20]).numpy()).all()
    free = logits[:3].logsumexp(0) + logits[3:6].logsumexp(0) + torch.nn.Softplus()(logits[6])
    close(sp.RulePrior(rules)(logits), scores.logsumexp(0) - free)
    independent = sp.SemiSupervisedLoss(sp.RulePrior(rules), output="independent")
    close(independent.log_likelihood(logits, known), scores[is_three].logsumexp(0) - free)


@pytest.mark.parametrize(
    "make",
    [
        sp.EntropyPrior,
        sp.PseudoLabelPrior,
        sp.RenyiPrior,
        sp.RelaxedPrior,
        sp.NoisePrior,
        sp.ExclusionPrior,
    ],
)
def test_a_derived_column_that_forbids_nothing_changes_no_prior(make):
    bare = "label a, b in 0..2\na + b > 0\n"
    logits = torch.randn(4, 6, dtype=torch.float64, generator=torch.Generator())
    both = (bare, f"{bare}derived total in 0..4\na + b = total")
    torch.testing.assert_close(*(make(sp.Rules.parse(text))(logits) for text in both))


def test_long_sums_match_a_dynamic_programme():
    rules, generator = addition(15), torch.Generator()
    assert (rules.width, rules.count()) == (300, 10**30)
    logits = 3 * torch.randn(300, dtype=torch.float64, generator=generator)
    total = [*torch.randint(10, (15,), generator=generator).tolist(), 1]
    by_carry = [1.0, 0.0]
    for of_a, of_b, digit in zip(*logits.view(2, 15, 10).softmax(-1).tolist(), total, strict=False):
        before, by_carry = by_carry, [0.0, 0.0]
        for a, b, carry in itertools.product(range(10), range(10), range(2)):
            if (a + b + carry) % 10 == digit:
                by_carry[(a + b + carry) // 10] += before[carry] * of_a[a] * of_b[b]
    known = torch.tensor([-1] * 46 + total)
    found = sp.RulePrior(rules).posterior(logits).log_prob(known)
    assert found.item() == pytest.approx(math.log(by_carry[1]), abs=1e-9)


@pytest.mark.parametrize(
    "text, message",
    [
        ("label a in 0..1\nderived d in 0..2\nd >= a + 1", "with a = 0 it can be both 1 and 2"),
        ("label a\nderived d in {x, y}", "it can be both x and y"),
        ("label a in 0..9\nderived d, e in 0..9\na = d + 9*e", "with a = 9 it can be both"),
        ("label a\nderived d, e\nd <-> e\na -> d", "with a = False it can be both"),
        ("input k\nlabel a\nderived d\nk -> (d <-> a)", "k = False"),
        ("label a\nderived d\nsoft 0.9: d <-> a", "leave it free"),
        ("derived d\nd", "declare no label"),
        ("label a\nderived d\nd <-> a\nexpect 10%: d", "`d` is derived"),
    ],
)
def test_a_column_that_is_left_free_is_refused(text, message):
    with pytest.raises(sp.RulesError, match=message):
        sp.Rules.parse(text)


@pytest.mark.parametrize(
    "text, count",
    [
        ("label a in 0..9\nderived d, e in 0..9\na = d + 10*e", 10),
        ("label a, b\nderived d\na -> d\nb -> not d\na or b", 2),
        ("input k in 0..2\nlabel a in 0..2\nderived d in 0..4\nd = a + k", 9),
        ("label derived, b\nderived -> b\nderived or b\nderived", 1),
        ("label derived in 0..2\nderived in {0, 1}", 2),
    ],
)
def test_what_is_fixed_passes_and_the_word_is_free(text, count):
    assert sp.Rules.parse(text).count() == count


def test_slots_give_each_part_to_the_one_network():
    network, batch = torch.nn.Linear(3, 2), torch.randn(4, 5, 3)
    slots, expected = sp.Slots(network, 5), torch.cat([network(batch[:, at]) for at in range(5)], 1)
    for given in (batch, batch.flatten(1), list(batch.unbind(1))):
        torch.testing.assert_close(slots(given), expected)
    with pytest.raises(sp.DataError, match="expected 5 slots"):
        slots(batch[:, :4])


def test_the_example_learns_digits_from_sums():
    assert runpy.run_path(str(Path(__file__).parents[2] / "examples/addition.py"))["right"] > 0.85
