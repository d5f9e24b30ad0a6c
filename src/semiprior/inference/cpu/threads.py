"""Sharing a batch between as many threads as torch may use.

These are plain threads: numba's own would kill a forked data loader.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch

# Waking a thread costs about as much as a tenth of this many terms and rows.
_LEAST_WORK = 400_000
_WHOLE_VECTORS = 16


def in_parts(work: Callable[..., None], terms: int, *by_row: np.ndarray) -> None:
    """Call `work` on slices of the arrays, which between them cover all rows.

    A row costs as much as one of a circuit with so many `terms`.
    """
    rows = len(by_row[0])
    cost = terms + 2 * by_row[0].shape[1]
    size = _WHOLE_VECTORS * (1 + _LEAST_WORK // (_WHOLE_VECTORS * cost))
    if rows < 2 * size or (threads := torch.get_num_threads()) == 1:
        work(*by_row)
        return
    # Each thread takes the next part, so a core that is busy elsewhere holds nobody up for long.
    starts = iter(range(0, rows, size))

    def take_parts() -> None:
        for start in starts:
            work(*(array[start : start + size] for array in by_row))

    helpers = [_pool().submit(take_parts) for _ in range(min(threads, rows // size) - 1)]
    take_parts()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "semiprior")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
