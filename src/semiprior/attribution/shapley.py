"""Shapley values of any function of a row, against some background rows.

A coalition's value is the function's mean over the background rows, each with the coalition's
cells taken from the row (Lundberg and Lee, 2017; Janzing et al., 2020).
"""

from collections.abc import Callable
from functools import lru_cache
from math import comb

import numpy as np
import torch
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
# From coalitions, shaped (n, players), and the number of a background row for each, to n values.
Game = Callable[[Mask, np.ndarray], np.ndarray]

MOST_ENUMERATED = 7

_MOST_AT_ONCE, _CELLS_AT_ONCE = 8192, 1_000_000


def shapley_values(
    game: Game, differs: Mask, budget: int, *, has_cheap_backgrounds: bool = False
) -> tuple[float, np.ndarray]:
    """The empty coalition's value, and the players' values, which add up to the rest.

    Args:
        differs: Shaped (background rows, players): where a player changes a background row.
        budget: About how many coalitions are evaluated, where they are too many to enumerate.
        has_cheap_backgrounds: Whether a coalition costs little more with all of them than with one.
    """
    active, values = np.flatnonzero(differs.any(0)), np.zeros(differs.shape[1])

    def of_active(coalitions: Mask, backgrounds: np.ndarray) -> np.ndarray:
        wide = np.ones((len(coalitions), len(values)), np.bool_)
        wide[:, active] = coalitions
        return game(wide, backgrounds)

    if len(active) <= MOST_ENUMERATED:
        baseline, values[active] = _enumerated(of_active, differs[:, active])
    else:
        estimate = _by_regression if has_cheap_backgrounds else _by_permutations
        baseline, values[active] = estimate(of_active, differs[:, active], budget)
    return baseline, values


def _enumerated(game: Game, differs: Mask) -> tuple[float, np.ndarray]:
    """By Shapley's formula. A coalition is numbered by its players' bits."""
    players = differs.shape[1]
    bits, numbers = 1 << np.arange(players), np.arange(1 << players)
    coalitions = (numbers[:, None] & bits) > 0
    # For each background row, the least coalition that makes the same mixed row.
    alike = numbers & (differs.astype(int) @ bits)[:, None]
    backgrounds, needed = np.nonzero(alike == numbers)
    values = np.zeros(alike.shape)
    values[backgrounds, needed] = game(coalitions[needed], backgrounds)
    means = np.take_along_axis(values, alike, 1).mean(0)
    by_size = np.array([0, *(1 / (players * comb(players - 1, size)) for size in range(players))])
    gains = means[:, None] - means[numbers[:, None] & ~bits]
    return float(means[0]), by_size[coalitions.sum(1)] @ gains


def _by_regression(game: Game, differs: Mask, budget: int) -> tuple[float, np.ndarray]:
    """By Kernel SHAP, with each coalition paired with its complement (Covert and Lee, 2021).

    Single players are all tried: a word alone can move a text's vector very far.
    """
    rows, players = differs.shape
    sizes, drawn = np.arange(2, players - 1), max(budget // 2 - players, 2 * players)
    masses = np.cumsum(1 / (sizes * (players - sizes)))
    chosen = sizes[np.searchsorted(masses, masses[-1] * (np.arange(drawn) + 0.5) / drawn)]
    samples = _permutations(drawn, players) < chosen[:, None]
    coalitions = np.vstack([np.zeros(players, bool), np.eye(players, dtype=bool), samples])
    weights = np.r_[0, [2 / (players - 1) / players] * players, [masses[-1] / drawn] * drawn]

    both = np.vstack([coalitions, ~coalitions])
    parts = np.array_split(both, 1 + rows * len(both) // _at_once(players))
    values = [game(x.repeat(rows, 0), np.tile(np.arange(rows), len(x))) for x in parts]
    within, without = np.concatenate(values).reshape(2, -1, rows).mean(2)
    # Around an even split of the total. The least-norm solution adds up to 0.
    total, shares = without[0] - within[0], coalitions.mean(1)
    targets, roots = (within - without) / 2 - (shares - 0.5) * total, np.sqrt(weights)
    design = roots[:, None] * (coalitions - shares[:, None])
    solution = np.linalg.lstsq(design, roots * targets, rcond=1e-9)[0]
    return float(within[0]), solution + total / players


def _by_permutations(game: Game, differs: Mask, budget: int) -> tuple[float, np.ndarray]:
    """By antithetic permutations (Mitchell et al., 2022), stratified by background row.

    Each permutation meets one background row and not all, so the budget buys many more. The result
    is exact if no more than two players interact.
    """
    rows, players = differs.shape
    orders = _permutations(rows * max(1, round(budget / (2 * differs.sum()))), players)
    backgrounds = np.tile(np.arange(len(orders)) % rows, 2)
    orders = np.vstack([orders, orders[:, ::-1]])
    ranks, is_change = orders.argsort(1), differs[backgrounds[:, None], orders]
    changes = is_change.cumsum(1)

    # A step that changes no cell needs no evaluation, and the first and last are shared.
    walks, steps = np.nonzero(is_change & (changes < changes[:, -1:]))
    every_walk, sizes = np.r_[:rows, 0, walks], np.r_[[0] * rows, players, steps + 1]
    parts = 1 + len(sizes) // _at_once(players)
    pairs = zip(np.array_split(every_walk, parts), np.array_split(sizes, parts), strict=True)
    values = np.concatenate(
        [game(ranks[walk] < size[:, None], backgrounds[walk]) for walk, size in pairs]
    )
    by_changes = np.full((len(orders), players + 1), values[rows])
    by_changes[:, 0] = values[backgrounds]
    by_changes[walks, changes[walks, steps]] = values[rows + 1 :]
    gains = np.diff(np.take_along_axis(by_changes, changes, 1), prepend=by_changes[:, :1])
    return float(values[:rows].mean()), np.take_along_axis(gains, ranks, 1).mean(0)


def _at_once(players: int) -> int:
    return min(_MOST_AT_ONCE, 1 + _CELLS_AT_ONCE // players)


@lru_cache(maxsize=32)
def _permutations(count: int, players: int) -> np.ndarray:
    """The orders of Sobol points' coordinates, which are spread more evenly than random ones."""
    most = torch.quasirandom.SobolEngine.MAXDIM
    if players > most:
        return np.random.default_rng(0).random((count, players)).argsort(1)
    return torch.quasirandom.SobolEngine(players, True, seed=0).draw(count).argsort(1).numpy()
