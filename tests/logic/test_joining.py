"""`a & b` allows what both allow."""

import itertools
import math

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import semiprior as sp
from tests.enumeration import satisfiable_case

parse = sp.Rules.parse


def assert_both_hold(first, second):
    both = first & second
    assert both.names == list(dict.fromkeys([*first.names, *second.names]))
    rows = pd.DataFrame(itertools.product(*both.values.values()), columns=both.names)
    assert both.holds(rows).tolist() == (first.holds(rows) & second.holds(rows)).tolist()
    return both


@settings(max_examples=25)
@given(st.integers(0, 39), st.randoms(use_true_random=True))
def test_rules_dealt_into_two_sets_join_to_the_whole(seed, rng):
    case = satisfiable_case(seed)
    lines = case.text.splitlines()
    heading, rules = lines[: len(case.domains)], dict.fromkeys(lines[len(case.domains) :])
    hands = {rule: rng.choice(["a", "b", "ab"]) for rule in rules}
    first, second = (
        parse("\n".join([*heading, *(rule for rule in rules if side in hands[rule])]))
        for side in "ab"
    )
    both = assert_both_hold(first, second)
    assert len(both.theory.rules) == len(rules)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("label x[0..1], a\nx[0] -> a", "label b, x[1..3]\nx[1] -> b"),
        ("label i, k\ni -> k", "label x[0..2]\nfor i in 0..1: any(x[k] for k in 0..2 if k > i)"),
        ("label bird, k\nbird or k", "label a in {bird, b, c}\nfor k in {b, bird}: a != k"),
        ("label bird\nbird", "label kind in {bird, fish}\nkind = bird"),
        ("label yes, true\nnot yes", "label a, b, c\na = yes\nb <-> true\nc != true"),
        ("label a, b\r\n(\r\na -> b\r\n)", "\ufefflabel b, a\n(\na -> b\n)\na"),
    ],
)
def test_no_word_is_taken_for_a_column_of_the_other(first, second):
    assert_both_hold(parse(first), parse(second))
    assert_both_hold(parse(second), parse(first))


def test_tables_of_one_name_both_survive():
    first = sp.Rules.from_labels(pd.DataFrame({"a": ["p", "q", "q"], "b": [2, 2, 3]}))
    second = sp.Rules.from_labels(pd.DataFrame({"b": [2, 3, 3], "c": ["u", "u", "v"]}))
    both = assert_both_hold(first, second)
    assert both.count() == sp.Rules(both.source).count() == 4
    assert (both & second & first).count() == 4


def test_a_column_that_only_a_table_declares_can_be_shared(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n2,p\n3,q\n")
    table, rule = parse('allow rows of "t.csv"', tmp_path), parse("label a in 2..3\na > 2")
    (tmp_path / "t.csv").unlink()
    assert assert_both_hold(table, rule).count() == assert_both_hold(rule, table).count() == 1


def test_hints_soft_rules_and_thresholds_survive_and_count_once():
    heading = "label spam\ninput message text\ninput age number\nsoft 0.8: spam\n"
    first = parse(f'{heading}soft: message contains "free" -> spam\nage < 1 -> spam')
    second = parse(f'{heading}about spam: "adverts"\nexpect 13%: spam\nage > 9 -> not spam')
    both = first & second & first
    assert both.theory.soft_logits == pytest.approx([math.log(0.25)])
    hints = both.knowledge
    assert [len(hints.heuristics), len(hints.descriptions), len(hints.expectations)] == [1, 1, 1]
    rows = pd.DataFrame({"age": [0, 5, 10], "spam": [False, True, True]})
    assert both.holds(rows).tolist() == [False, True, False]


def test_dimacs_joins_and_the_budget_is_the_larger(tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 3 2\n1 -2 0\n-3 0\n")
    clauses = sp.Rules.load(tmp_path / "f.cnf", budget=sp.Budget(seconds=50, size=10))
    both = assert_both_hold(clauses, parse("label x2, y\ny -> x2", budget=sp.Budget(exact=True)))
    assert both.budget == sp.Budget(seconds=50, exact=True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("label a", "label a in 0..1"),
        ("label a in {p, q}", "label a in {q, p}"),
        ("label a", "input a"),
        ("label a", "derived a\na <-> b"),
        ("input a number", "input a text"),
    ],
)
def test_shared_columns_must_agree(first, second):
    with pytest.raises(sp.RulesError, match="disagree on the column `a`"):
        parse(f"label b\n{first}") & parse(f"label b\n{second}")


def test_what_cannot_be_joined_is_named(tmp_path):
    with pytest.raises(sp.RulesError, match="nothing satisfies"):
        parse("label a\na") & parse("label a\nnot a")
    (tmp_path / "f.vtree").write_text("vtree 1\nL 0 1\n")
    (tmp_path / "f.sdd").write_text("sdd 1\nL 0 0 1\n")
    with pytest.raises(sp.RulesError, match="compiled circuit has no text"):
        sp.Rules.load(tmp_path / "f.sdd") & parse("label a")
