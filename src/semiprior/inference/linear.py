"""Numeric predictions that obey linear rules, by clamping each in turn (Stoian et al., 2024)."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from semiprior.logic.core.linear import LinearRules, Stage, eliminated

TOLERANCE = 1e-6  # of an inequality's terms, for numbers that were stored in float32
MARGIN = 1e-9  # likewise, by which a strict one is kept
_ROUNDS_OF_TIGHTENING = 20


class Solver(NamedTuple):
    """For one choice of the labels that are open. See `eliminated`.

    Attributes:
        correction: From the equations' residuals to the least change that meets them.
    """

    stages: list[Stage]
    mixes: np.ndarray
    correction: np.ndarray


@dataclass(frozen=True, eq=False)
class Constraints:
    """The user's rules, and after them one for each target that always had the same sign.

    Those give way in a row where they clash with the user's. A rule lapses where one of its
    inputs is empty. Arrays are shaped (rows, labels) or (rows, inputs), with NaN for empty.

    Attributes:
        signs: For each target 1, −1, or 0 if it had both.
        scale: The targets' deviations, by which a correction is shared among them.
    """

    rules: LinearRules | None
    signs: np.ndarray
    scale: np.ndarray
    _solvers: dict[bytes, Solver] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def left(self) -> np.ndarray:
        assert self.rules is not None
        return np.vstack([self.rules.left, -np.diag(self.signs)[self.signs != 0]])

    @cached_property
    def are_tied(self) -> np.ndarray:
        """For each target, whether a rule has it together with another."""
        left = self.rules.left != 0 if self.rules else np.zeros((0, len(self.signs)), bool)
        return left[left.sum(1) > 1].any(0)

    def solver(self, is_open: np.ndarray) -> Solver:
        assert self.rules is not None
        if (key := is_open.tobytes()) not in self._solvers:
            equations = self.rules.left * (self.rules.signs == "=")[:, None]
            scale = self.scale * is_open
            correction = scale[:, None] * np.linalg.pinv(equations * scale)
            self._solvers[key] = Solver(*eliminated(self.left * is_open), correction)
        return self._solvers[key]

    def obeying(self, outputs: np.ndarray, inputs: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The `known` labels, and the outputs moved into the rules. NaN where they cannot be."""
        found = np.where(np.isnan(known), self._signed(outputs), known)
        for is_open, rows in _patterns(known) if self.rules else ():
            solver, count = self.solver(is_open), len(self.left) - int(np.count_nonzero(self.signs))
            sides, sizes = self._sides(inputs[rows], known[rows])
            is_valid = ~_are_broken(solver.mixes, sides, sizes, count).any(1)
            sides[_are_broken(solver.mixes, sides, sizes).any(1), count:] = np.inf
            own = found[rows] * is_open
            residuals = sides[:, :count] - own @ self.left[:count].T
            own += np.where(np.isinf(residuals), 0, residuals) @ solver.correction.T
            for at, stage in enumerate(solver.stages):
                own[:, at], wanted = 0, own[:, at].copy()
                bounds, is_upper = (
                    mixed(sides, stage.mix) - own @ stage.left.T,
                    stage.left[:, at] > 0,
                )
                lowest = -bounds[:, ~is_upper].min(1, initial=np.inf)
                own[:, at] = wanted.clip(lowest, bounds[:, is_upper].min(1, initial=np.inf))
            found[rows] = np.where(
                np.reshape(is_valid, (-1, 1)), np.where(is_open, own, known[rows]), np.nan
            )
        return found + 0.0  # no minus zero

    def broken(self, inputs: np.ndarray, known: np.ndarray) -> np.ndarray:
        """For each row and rule, whether it is among some that the row's labels cannot obey."""
        assert self.rules is not None
        culprits = np.zeros((len(known), count := len(self.rules.left)), bool)
        for is_open, rows in _patterns(known):
            mixes = self.solver(is_open).mixes
            found = _are_broken(mixes, *self._sides(inputs[rows], known[rows]), count)
            if found.any():
                culprits[rows] = (mixes[found.argmax(1), :count] > 0) & found.any(1, keepdims=True)
        return culprits

    @property
    def rounds_of_tightening(self) -> int:
        return _ROUNDS_OF_TIGHTENING if self.are_tied.any() else 1

    def tightened(
        self, low: np.ndarray, high: np.ndarray, predicted: np.ndarray, inputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Intervals around `obeying`'s answers, less what the rules rule out: bound propagation."""
        low, high = (
            np.minimum(self._signed(low), predicted),
            np.maximum(self._signed(high), predicted),
        )
        if self.rules is None:
            return low, high
        sides = self._sides(inputs, np.full_like(low, np.nan))[0]
        for _ in range(self.rounds_of_tightening):
            for row, side in zip(self.rules.left, sides.T, strict=False):
                slack = side - low @ row.clip(min=0) - high @ row.clip(max=0)
                for at in np.flatnonzero(row):
                    reach = slack / abs(row[at])
                    if row[at] > 0:
                        high[:, at] = (low[:, at] + reach).clip(predicted[:, at], high[:, at])
                    else:
                        low[:, at] = (high[:, at] - reach).clip(low[:, at], predicted[:, at])
        return low, high

    def _signed(self, values: np.ndarray) -> np.ndarray:
        return np.where(values * self.signs < 0, 0.0, values)

    def _sides(self, inputs: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each inequality's right side, less its known labels; and the size of its terms."""
        rules = self.rules
        assert rules is not None
        given, labels = np.nan_to_num(inputs), np.nan_to_num(known)
        sides = given @ rules.right.T + rules.constants - labels @ rules.left.T
        sizes = abs(given) @ abs(rules.right.T) + abs(rules.constants)
        sizes += (abs(labels) + self.scale) @ abs(rules.left.T)
        sides -= MARGIN * sizes * (rules.signs == "<")
        sides[np.isnan(inputs) @ (rules.right != 0).T] = np.inf
        of_signs = np.zeros((len(known), np.count_nonzero(self.signs)))
        return np.hstack([sides, of_signs]), np.hstack([sizes, of_signs])


def mixed(sides: np.ndarray, mixes: np.ndarray) -> np.ndarray:
    """Infinite where a rule of the mix has lapsed."""
    has_lapsed = np.isinf(sides)
    return np.where(has_lapsed @ (mixes > 0).T, np.inf, np.where(has_lapsed, 0, sides) @ mixes.T)


def _are_broken(
    mixes: np.ndarray, sides: np.ndarray, sizes: np.ndarray, count: int | None = None
) -> np.ndarray:
    """For each row and mix. With a `count`, only mixes of the first so many inequalities are."""
    is_broken = mixed(sides, mixes) < -TOLERANCE * sizes @ mixes.T
    return is_broken if count is None else is_broken & ~mixes[:, count:].any(1)


def _patterns(known: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each choice of open labels that occurs, with its rows."""
    patterns, numbers = np.unique(np.isnan(known), axis=0, return_inverse=True)
    return [(each, np.flatnonzero(numbers.ravel() == at)) for at, each in enumerate(patterns)]
