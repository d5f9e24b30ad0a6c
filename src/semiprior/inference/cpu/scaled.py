"""The numba decorators of the kernels.

Counting references to arrays would cost more than a gate does. So only a function that is
`refcounted` may return an array. numba's only switch for that is the private option `_nrt`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

Array = np.ndarray


def compiled(function: Callable, **options: bool) -> Any:
    """Compile on first use, cache on disk, and run without Python's lock."""
    try:
        return njit(function, cache=True, nogil=True, error_model="numpy", **options)
    except RuntimeError:  # numba has nowhere to write, so each process compiles anew
        return njit(function, nogil=True, error_model="numpy", **options)


inlined = njit(forceinline=True, error_model="numpy", _nrt=False)
inlined_refcounted = njit(forceinline=True, error_model="numpy", _nrt=True)

# For compiled callers only: a wrapper for Python is slow to compile for a tuple of arrays.
_UNWRAPPED = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
subroutine_inlined = njit(**_UNWRAPPED, forceinline=True, error_model="numpy", _nrt=False)


def subroutine(function: Callable) -> Any:
    return compiled(function, **_UNWRAPPED, _nrt=False)


def subroutine_refcounted(function: Callable) -> Any:
    return compiled(function, **_UNWRAPPED, _nrt=True)
