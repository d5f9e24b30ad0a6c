"""Shapley values against their definition: the mean gain over all orders of the players."""

from functools import cache
from itertools import combinations
from math import factorial

import numpy as np
import pytest

from semiprior.attribution.shapley import MOST_ENUMERATED, shapley_values


def by_definition(value, players):
    """`value` takes a set of players."""
    value, found = cache(value), {}
    for player in players:
        others = [each for each in players if each != player]
        found[player] = sum(
            factorial(size)
            * factorial(len(others) - size)
            / factorial(len(players))
            * (value(frozenset([*some, player])) - value(frozenset(some)))
            for size in range(len(players))
            for some in combinations(others, size)
        )
    return value(frozenset()), found


def both_ways(function, players, budget, by_regression=False):
    random = np.random.default_rng(players)
    row, background = random.integers(1, 4, players), random.integers(0, 3, (5, players))

    def game(coalitions, numbers):
        return function(np.where(coalitions, row, background[numbers]))

    def value(some):
        return function(np.where([at in some for at in range(players)], row, background)).mean()

    baseline, values = shapley_values(
        game, background != row, budget, has_cheap_backgrounds=by_regression
    )
    expected_baseline, expected = by_definition(value, range(players))
    assert baseline == pytest.approx(expected_baseline)
    assert baseline + values.sum() == pytest.approx(function(row[None])[0])
    return values, np.array([*expected.values()])


def tangled(rows):
    return np.tanh(rows[:, :3].prod(1) / 9) * rows[:, -1] + np.sqrt(rows.sum(1))


@pytest.mark.parametrize("players", [1, 2, 4, MOST_ENUMERATED])
def test_few_players_get_their_exact_values(players):
    np.testing.assert_allclose(*both_ways(tangled, players, 10), atol=1e-12)


@pytest.mark.parametrize("by_regression", [False, True])
def test_sampling_is_exact_where_players_interact_in_pairs(by_regression):
    pairs = np.random.default_rng(0).normal(size=(9, 9))
    found = both_ways(lambda rows: (np.sin(rows) @ pairs * rows).sum(1), 9, 10, by_regression)
    np.testing.assert_allclose(*found, atol=1e-10)


@pytest.mark.parametrize(("budget", "most"), [(1000, 0.03), (100_000, 0.002)])
@pytest.mark.parametrize("by_regression", [False, True])
def test_sampling_converges(budget, most, by_regression):
    np.testing.assert_allclose(*both_ways(tangled, 9, budget, by_regression), atol=most)
