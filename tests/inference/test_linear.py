"""Linear rules, against linear programming."""

import numpy as np
import pytest
from scipy.optimize import linprog

import semiprior as sp
from semiprior.inference.linear import Constraints


def is_feasible(left, sides, known):
    bounds = [(None, None) if np.isnan(each) else (each, each) for each in known]
    return linprog(np.zeros(len(known)), left, sides, bounds=bounds).status == 0


@pytest.mark.parametrize("seed", range(30))
def test_answers_obey_random_rules_wherever_anything_can(seed):
    random = np.random.default_rng(seed)
    terms, signs = random.integers(-2, 3, (5, 5)), random.choice(["<=", "<=", "<=", "="], 5)
    lines = [
        f"{a}*y[0] + {b}*y[1] + {c}*y[2] {sign} {d}*x + {e}"
        for (a, b, c, d, e), sign in zip(terms, signs, strict=True)
    ]
    both = np.vstack([terms, -terms[signs == "="]])
    text = "\n".join(["label y[0..2] number", "input x number", *lines])
    if not is_feasible(both[:, :4] * [1, 1, 1, -1], both[:, 4], [np.nan] * 4):
        with pytest.raises(sp.RulesError, match="cannot all hold"):
            sp.Rules.parse(text)
        return
    rules = Constraints(sp.Rules.parse(text).linear, np.array([1.0, 0, 0]), np.array([1.0, 2, 5]))
    outputs, inputs = 3 * random.normal(size=(12, 3)), random.normal(size=(12, 1))
    known = np.where(random.random((12, 3)) < 0.15, outputs / 3, np.nan)
    inputs[:3] = np.nan
    found, broken = rules.obeying(outputs, inputs, known), rules.broken(inputs, known).any(1)
    ends = rules.tightened(found - 4, found + 4, found, inputs)
    for row, (x,) in enumerate(inputs):
        own = both[both[:, 3] == 0] if np.isnan(x) else both
        left, sides = own[:, :3], own[:, 3] * np.nan_to_num(x) + own[:, 4]
        assert (
            np.isnan(found[row]).all() == broken[row] == (not is_feasible(left, sides, known[row]))
        )
        if broken[row]:
            continue
        assert (left @ found[row] <= sides + 1e-9).all()
        assert (np.isnan(known[row]) | (found[row] == known[row])).all()
        can_keep_sign = is_feasible(np.vstack([left, [-1, 0, 0]]), np.r_[sides, 0], known[row])
        assert found[row, 0] >= -1e-9 or not can_keep_sign
        low, high = (each[row] for each in ends)
        assert (low <= found[row]).all() and (found[row] <= high).all()
        points = found[row] + random.uniform(-4, 4, (200, 3))
        points = points[(points @ left.T <= sides).all(1) & (points[:, 0] >= 0)]
        assert ((low - 1e-9 <= points) & (points <= high + 1e-9)).all()


def test_what_obeys_stays_and_a_sum_is_corrected_most_where_it_varies_most():
    text = "label a, b, c number\na + b = 10\nc > 2 * a"
    rules = Constraints(sp.Rules.parse(text).linear, np.zeros(3), np.array([1.0, 2.0, 1.0]))
    outputs = np.array([[4.0, 6, 9], [4, 1, 0]])
    found = rules.obeying(outputs, np.empty((2, 0)), np.full((2, 3), np.nan))
    np.testing.assert_allclose(found, [[4, 6, 9], [5, 5, 10]])
    assert found[1, 2] > 2 * found[1, 0]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a > 0 or b > 0", "2:1: numeric labels cannot take this"),
        ("a * b <= 3", "2:3: numeric labels cannot take this"),
        ("a != b", "cannot take this"),
        ("soft: a <= b", "cannot take this"),
        ("a <= rooms", "2:6: no number is called `rooms`"),
        ("label kind in {x, y}", "Classes need a model of their own"),
        ("a > b\nb >= 0\nb >= a", r"hold:\n.*:2: a > b\n.*:4: b >= a$"),
    ],
)
def test_other_rules_are_refused_at_their_place(rule, message):
    with pytest.raises(sp.RulesError, match=message):
        sp.Rules.parse(f"label a, b number\n{rule}")


def test_what_needs_classes_says_so():
    with pytest.raises(sp.RulesError, match="its labels are numbers"):
        sp.RulePrior(sp.Rules.parse("label a number"))
