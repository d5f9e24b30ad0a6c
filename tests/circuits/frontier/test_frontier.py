"""The frontier compiler on any rules, and on the sums, chains and grids that it is for."""

import math
import random

import pandas as pd
import pytest
import torch

import semiprior as sp
from semiprior.circuits.choosing import compile_theory
from tests.enumeration import log_sum, satisfiable_case


def number(name, digits):
    return " + ".join(f"{10**place}*{name}[{place}]" for place in range(digits))


def positional(digits):
    return (
        f"label a[0..{digits - 1}], b[0..{digits - 1}] in 0..9\nderived t[0..{digits}] in 0..9\n"
        f"{number('a', digits)} + {number('b', digits)} = {number('t', digits + 1)}"
    )


def carries(digits):
    return f"""label a[0..{digits - 1}], b[0..{digits - 1}] in 0..9
        derived carry[0..{digits}] in 0..1
        derived t[0..{digits}] in 0..9
        carry[0] = 0
        for i in 0..{digits - 1}: a[i] + b[i] + carry[i] = t[i] + 10*carry[i + 1]
        t[{digits}] = carry[{digits}]"""


def shuffled_chain(length):
    places = random.Random(0).sample(range(length), length)
    names = ", ".join(f"t[{place}]" for place in places)
    return f"label {names} in 0..4\nfor i in 1..{length - 1}: t[i] != t[i - 1]"


def ladder(length):
    return f"""label x[0..3, 0..{length - 1}]
        for r in 0..3, c in 1..{length - 1}: not (x[r, c] and x[r, c - 1])
        for r in 1..3, c in 0..{length - 1}: not (x[r, c] and x[r - 1, c])"""


def soft_chain(length, beliefs):
    lines = [f"label t[0..{length - 1}] in 0..{len(beliefs) - 1}"]
    lines += [
        f"for i in 1..{length - 1}: soft {belief}: t[i - 1] = {tag} -> t[i] != {after}"
        for tag, row in enumerate(beliefs)
        for after, belief in enumerate(row)
    ]
    return "\n".join(lines)


@pytest.mark.slow
def test_random_rules_equal_enumeration(frontier_only):
    for seed in range(100):
        case = satisfiable_case(f"frontier {seed}")
        rules = sp.Rules.parse(case.text)
        rules._compiled = compile_theory(rules.theory, rules.budget)
        assert rules.count() == case.count, case.text
        logits, known = case.draw_rows(seed, 8, 3.0)
        agreeing, every = (log_sum(case.scores(logits, known, labels=x)) for x in (True, False))
        found = sp.RulePrior(rules).posterior(logits, known).log_prob(known)
        possible = every.isfinite()
        torch.testing.assert_close(found[possible], (agreeing - every)[possible], msg=case.text)


def test_a_table_and_a_rule_on_its_columns(frontier_only, tmp_path):
    rng = random.Random(0)
    rows = {tuple(rng.randrange(2, 7) for _ in range(6)) for _ in range(300)}
    pd.DataFrame(sorted(rows), columns=list("abcdef")).to_csv(tmp_path / "t.csv", index=False)
    rules = sp.Rules.parse('allow rows of "t.csv"\nlabel x[1..20]\nx[1] -> a < f', base=tmp_path)
    assert rules.count() == 2**19 * sum(1 + (row[0] < row[5]) for row in rows)


def test_six_digits_in_positional_form_equal_the_sum_with_carries():
    logits = torch.randn(3, 120, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    totals = pd.DataFrame(
        {f"t[{at}]": [n // 10**at % 10 for n in (0, 1_234_567, 999_999)] for at in range(7)}
    )
    answers = []
    for rules in (sp.Rules.parse(positional(6)), sp.Rules.parse(carries(6))):
        assert (rules.evaluator, rules.count()) == ("circuit", 10**12)
        answers.append(sp.RulePrior(rules).posterior(logits).log_prob(rules.encode(totals)))
    torch.testing.assert_close(*answers)
    torch.testing.assert_close(answers[0][0], logits[0].view(12, 10).log_softmax(1)[:, 0].sum())


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        ("{a} < {b}", math.comb(10**6, 2)),
        ("{a} + {b} = 1234567", 10**6 - 234_568),
        ("{a} = 3*({b}) + 2", 333_333),
    ],
)
def test_large_coefficients(frontier_only, rule, count):
    rule = rule.format(a=number("a", 6), b=number("b", 6))
    rules = sp.Rules.parse(f"label a[0..5], b[0..5] in 0..9\n{rule}")
    assert rules.count() == count and rules.edges < 5000


def test_a_total_in_one_column(frontier_only):
    text = "derived total in 0..1998\nlabel a[0..2], b[0..2] in 0..9\n"
    rules = sp.Rules.parse(f"{text}{number('a', 3)} + {number('b', 3)} = total")
    marginal = sp.RulePrior(rules).posterior(torch.zeros(1, 60).double()).marginal("total")
    ways = 1000 - (torch.arange(1999) - 999).abs()
    torch.testing.assert_close(marginal[0], ways.double() / 10**6)


def test_a_total_too_large_for_one_column_is_shown_in_digits():
    with pytest.raises(sp.RulesError) as refusal:
        sp.Rules.parse("label a in 0..9\nderived total in 0..1999998")
    assert "`derived total[0..6] in 0..9`" in str(refusal.value)
    assert "1000000*total[6]" in str(refusal.value)


@pytest.mark.parametrize("text_of", [carries, shuffled_chain, ladder])
def test_size_is_linear_in_length(frontier_only, text_of):
    short, long = (sp.Rules.parse(text_of(length)).edges for length in (25, 100))
    assert long < 4.5 * short


def test_soft_transitions_equal_the_forward_algorithm():
    generator = torch.Generator().manual_seed(0)
    beliefs = (torch.randint(1, 100, (6, 6), generator=generator).double()) / 100
    rules = sp.Rules.parse(soft_chain(32, beliefs.tolist()))
    emissions = torch.randn(32, 6, dtype=torch.float64, generator=generator)
    forward = emissions[0]
    for emission in emissions[1:]:
        forward = (forward[:, None] - beliefs.logit()).logsumexp(0) + emission
    last = sp.RulePrior(rules).posterior(emissions.view(1, -1)).marginal("t[31]")
    assert rules.evaluator == "circuit"
    torch.testing.assert_close(last[0], forward.softmax(0))
