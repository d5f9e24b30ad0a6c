"""The rule language's functions. Each takes expressions, or any collections of them."""

from typing import Any

import numpy as np

from semiprior.logic.building.expressions import (
    Expression,
    call,
    condition,
    connected,
    elementwise,
    flattened,
    number,
)


def count(*conditions: Any) -> Expression:
    """How many of the conditions hold, for `Rules.build`."""
    return call("count", map(condition, flattened(conditions)), is_condition=False)


def any_of(*conditions: Any) -> Expression:
    """Whether some condition holds, for `Rules.build`. Of none, that is false."""
    return call("any", map(condition, flattened(conditions)), is_condition=True)


def all_of(*conditions: Any) -> Expression:
    """Whether every condition holds, for `Rules.build`. Of none, that is true."""
    return call("all", map(condition, flattened(conditions)), is_condition=True)


def distinct(*columns: Any) -> Expression:
    """Whether no two of the columns or sums have the same value, for `Rules.build`."""
    return call("distinct", map(number, flattened(columns)), is_condition=True)


def implies(premise: Any, conclusion: Any) -> Any:
    """If the premise holds, so does the conclusion, for `Rules.build`. Arrays are broadcast."""
    return elementwise(_IMPLIES, "__call__", premise, conclusion)


_IMPLIES = np.frompyfunc(lambda premise, conclusion: connected(premise, "->", conclusion), 2, 1)
