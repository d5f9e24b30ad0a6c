"""Decorators for the functions that only the kernel calls.

They get no wrapper for Python, which for a tuple of tables is slow to compile. Unless they
allocate, they count no references to arrays either, so they must return none.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

from semiprior.inference.cpu.scaled import compiled

_UNWRAPPED = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

inlined = njit(**_UNWRAPPED, _nrt=False, forceinline=True, error_model="numpy")


def allocating(function: Callable) -> Any:
    return compiled(function, **_UNWRAPPED, _nrt=True)


def step(function: Callable) -> Any:
    return compiled(function, **_UNWRAPPED, _nrt=False)
