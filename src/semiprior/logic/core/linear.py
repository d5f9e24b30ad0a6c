"""Linear rules over numeric labels, and their Fourier–Motzkin elimination."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semiprior.errors import RulesError
from semiprior.logic.core.source import Place

_ROUNDING = 1e-12
_MOST_CELLS = 20_000_000


class Stage(NamedTuple):
    """Inequalities `left @ y <= mix @ b`, where b are the right sides of the original ones."""

    left: np.ndarray
    mix: np.ndarray


@dataclass(frozen=True, eq=False)
class LinearRules:
    """The inequalities `left @ labels <= right @ inputs + constants`. An equation is two.

    Attributes:
        texts: The columns that are declared as text.
        signs: For each, how its rule compares: `<=`, `<` or `=`.
    """

    labels: list[str]
    inputs: list[str]
    texts: list[str]
    left: np.ndarray
    right: np.ndarray
    constants: np.ndarray
    signs: np.ndarray
    places: list[Place]

    def quoted(self, are_meant: np.ndarray) -> str:
        places = dict.fromkeys(self.places[at] for at in np.flatnonzero(are_meant))
        return "".join(f"\n    {place.file}:{place.line}: {place.quote}" for place in places)

    def check(self) -> None:
        """Refuse rules that no labels and inputs satisfy."""
        mixes = eliminated(np.hstack([self.left, -self.right]))[1]
        slack, rounding = mixes @ self.constants, _ROUNDING * mixes @ np.abs(self.constants)
        is_strict = mixes @ (self.signs == "<") > 0
        if len(clashes := mixes[(slack < -rounding) | (is_strict & (slack <= rounding))]):
            fewest = min(clashes, key=np.count_nonzero)
            raise RulesError(f"these rules cannot all hold:{self.quoted(fewest)}")


def eliminated(left: np.ndarray) -> tuple[list[Stage], np.ndarray]:
    """For each variable, its bounds given the earlier ones. And mixes m, such that the
    inequalities can be satisfied just if every m @ b >= 0.

    In its own stage, a variable's coefficients are ±1.
    """
    stages, mix = [], np.eye(len(left))
    for done, at in enumerate(reversed(range(left.shape[1])), start=1):
        own, rest = left[:, at] != 0, left[:, at] == 0
        sizes = np.abs(left[own, at : at + 1])
        stages.append(stage := Stage(left[own] / sizes, mix[own] / sizes))
        upper, lower = (np.flatnonzero(stage.left[:, at] == sign) for sign in (1, -1))
        if len(upper) * len(lower) * sum(left.shape[1:] + mix.shape[1:]) > _MOST_CELLS:
            raise RulesError("too many rules tie the numeric labels together. Leave some out.")
        first, second = (each.ravel() for each in np.meshgrid(upper, lower))
        mixes, sums = stage.mix[first] + stage.mix[second], stage.left[first] + stage.left[second]
        sums[np.abs(sums) <= _ROUNDING * np.abs(stage.left[first])] = 0
        # A mix of more rules than this follows from the others (Chernikov, 1965).
        is_needed = np.count_nonzero(mixes, axis=1) <= done + 1
        left = np.vstack([left[rest], sums[is_needed]])
        mix = np.vstack([mix[rest], mixes[is_needed]])
    return stages[::-1], mix
