"""Many expressions at once: as arrays, or in any nesting of Python's collections."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from semiprior.logic.building.spelling import plain_value


class Array(np.ndarray):
    """An array of expressions. Unlike NumPy's own, its comparisons give conditions, not truths."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return elementwise(ufunc, method, *inputs, **options)


def elementwise(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    options.pop("out", None)  # so `x += 1` makes a new array, and the columns stay as they are
    # One of NumPy's scalars would call the ufunc again.
    scalars = (plain_value(each) if isinstance(each, np.generic) else each for each in inputs)
    plain = (np.asarray(each, dtype=object) for each in scalars)
    result = getattr(ufunc, method)(*plain, **options | {"dtype": object})
    return result.view(Array) if isinstance(result, np.ndarray) else result


def flattened(things: Any) -> Iterator[Any]:
    """Of a mapping, its values."""
    if isinstance(things, str | bytes) or not isinstance(things, Iterable):
        yield things
        return
    if isinstance(things, set | frozenset):  # whose order differs from one process to the next
        things = sorted(things, key=str)
    for thing in things.values() if isinstance(things, Mapping) else things:
        yield from flattened(thing)
