import itertools
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import semiprior as sp

NAMES = [f"x{number}" for number in range(10)]
EVERYTHING = pd.DataFrame(itertools.product([0, 1], repeat=10), columns=NAMES)


def planted(seed):
    """Four rules of the kinds that can be learnt, as a mask over all assignments."""
    rng, valid = random.Random(seed), np.ones(len(EVERYTHING), bool)
    for _ in range(4):
        a, b, c, d = (EVERYTHING[name].to_numpy() for name in rng.sample(NAMES, 4))
        kinds = [a <= b, a + b + c + d <= 1, a + b + c == 1, a * b <= c, a <= b + c, a + b + c > 0]
        valid &= rng.choice(kinds)
    return valid


def draw(valid, rows, seed):
    return valid.sample(rows, replace=True, random_state=seed).reset_index(drop=True)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_planted_rules_are_recovered_in_about_as_many(seed):
    valid = planted(seed)
    learnt = sp.learn_rules(draw(EVERYTHING[valid], 1500, seed))
    assert (sp.Rules.parse(learnt.text).holds(EVERYTHING) == valid).all()
    assert learnt.hard + learnt.soft <= 7 and learnt.wrongly_forbidden < 0.005


def test_a_taxonomy_of_classes_and_one_of_yes_no_labels():
    paths = pd.DataFrame({"top": [*"aaabbc"], "the leaf": ["p", "q", "r", "s", "t", "007"]})
    edges = [("a", "p"), ("a", "q"), ("b", "r"), ("b", "s"), ("r", "t"), ("r", "u")]
    tree = sp.Rules.from_hierarchy(edges, single_path=True)
    for valid, most in [(paths, 3), (tree.decode(tree.listed(10)), 4)]:
        learnt = sp.learn_rules(draw(valid, 300, 0))
        rules = sp.Rules.parse(learnt.text)
        assert rules.holds(valid).all() and rules.count() == len(valid) and learnt.hard <= most


def test_a_near_rule_is_written_soft_with_its_support():
    labels = draw(EVERYTHING[EVERYTHING.x0 <= EVERYTHING.x1], 1500, 0)
    labels.loc[labels.index[labels.x0 == 1][:5], "x1"] = 0
    (line,) = [line for line in sp.learn_rules(labels).text.splitlines() if "->" in line]
    assert line.startswith("soft 0.98") and ": x0 -> x1 " in line
    assert line.endswith(f"# support {labels.x0.sum()}, broken by 5")


@pytest.mark.slow
def test_the_estimate_of_wrongly_forbidden_rows_is_near_the_truth():
    rare = pd.DataFrame(np.random.default_rng(0).random((20_400, 20)) < 0.04).add_prefix("y")
    learnt = sp.learn_rules(rare[:400], tolerance=1)
    forbidden = 1 - sp.Rules.parse(learnt.text).holds(rare[400:]).mean()
    assert forbidden > 0.05 and learnt.wrongly_forbidden == pytest.approx(forbidden, abs=0.05)
    assert sp.Rules.parse(sp.learn_rules(rare[:400]).text).holds(rare[400:]).mean() > 0.96
    assert sp.learn_rules(rare[:400], tolerance=1, max_rules=3).hard == 3


def test_abduction_prefers_what_is_common_and_else_what_is_valid():
    rules = sp.Rules.parse("label k in {cat, dog, emu}\nlabel fur, big\nfur <-> k != emu")
    rows = [["dog", "yes", "no"]] * 3 + [["cat", "yes", "yes"]]
    partial = [[None, "yes", None], [None, None, "yes"], [None, "no", None]]
    completed = sp.complete(rules, pd.DataFrame(rows + partial, columns=rules.names))
    assert completed.values.tolist() == [*rows, rows[0], rows[3], ["emu", "no", "no"]]


@pytest.mark.slow
def test_learning_completing_and_fitting_on_the_command_line(run, tmp_path):
    table = draw(EVERYTHING[EVERYTHING.x0 + EVERYTHING.x1 + EVERYTHING.x2 == 1], 200, 0)
    table.iloc[:, :3].to_csv("sample.csv", index=False)
    table.assign(x0=table.x0.mask(table.index >= 190)).to_csv("t.csv", index=False)
    assert "1 hard rule" in run("rules learn t.csv --labels x0,x1,x2 --out l.rules").out
    assert "count(x0, x1, x2) = 1" in (tmp_path / "l.rules").read_text()
    run("rules complete l.rules t.csv --out c.csv")
    assert pd.read_csv("c.csv").equals(table)
    run(
        "fit t.csv --labels x0,x1,x2 --learn-rules "
        "--label-sample sample.csv --method learned --out m"
    )
    assert sp.load("m").rules_.count() == 3
