"""Sharing a batch between as many threads as torch may use.

They are torch's own where those can be reached. After each of torch's operations they spin for a
while, and would take the cores from any others. Numba's would kill a forked data loader.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import torch
from numba.extending import intrinsic

from semiprior.inference.cpu.scaled import Array

# Waking a thread costs about as much as a tenth of this many terms and rows.
_LEAST_WORK = 400_000
_WHOLE_VECTORS = 16
_CHUNKS_FOR_A_THREAD = 8

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# OpenMP's threads do not survive a fork, and a child that calls on them hangs.
_FIRST_PROCESS = os.getpid()
_here = threading.local()


@intrinsic
def fetch_and_increment(typing: Any, counter: Any) -> Any:
    """Atomically add one to `counter[0]`, and give its old value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", count, context.get_constant(counter.dtype, 1), "monotonic")

    return counter.dtype(counter), emit


def rows_in_a_chunk(terms: int, width: int) -> int:
    """The fewest rows that are worth another thread's while."""
    return _WHOLE_VECTORS * (1 + _LEAST_WORK // (_WHOLE_VECTORS * (1 + terms + 2 * width)))


def parallel_rows(work: Callable[..., None], terms: int, *by_row: Array) -> None:
    """Call `work` on slices of the arrays, which between them cover all rows.

    A row costs as much as one of a circuit with so many `terms`.
    """
    rows, width = by_row[0].shape[:2]
    size = rows_in_a_chunk(terms, width)
    if (threads := torch.get_num_threads()) == 1 or rows < 2 * size:
        work(*by_row)
        return
    size *= 1 + rows // (size * threads * _CHUNKS_FOR_A_THREAD)
    # Each thread takes the next chunk, so a core that is busy elsewhere holds nobody up for long.
    starts = iter(range(0, rows, size))

    def take_chunks() -> None:
        for start in starts:
            work(*[array[start : start + size] for array in by_row])

    on_threads(take_chunks, rows // size)


def on_threads(task: Callable[[], None], most: int) -> None:
    """Call the task on each thread, of which `most` are worth the while."""
    if (threads := torch.get_num_threads()) == 1 or most < 2:
        task()
    elif os.getpid() == _FIRST_PROCESS and _openmp_parallel() is not None:
        _on_torch_threads(task, threads)
    else:
        _on_plain_threads(task, min(threads, most))


def _on_torch_threads(task: Callable[[], None], threads: int) -> None:
    errors: list[BaseException] = []
    caller = threading.get_ident()

    def guarded(_: int) -> None:
        try:
            if threading.get_ident() != caller and not hasattr(_here, "is_kept"):
                # Or Python would forget this thread, with its scratch memory, after each task.
                _here.is_kept = ctypes.pythonapi.PyGILState_Ensure()
            task()
        except BaseException as error:  # none can pass through C
            errors.append(error)

    _openmp_parallel()(_Task(guarded), None, threads, 0)
    if errors:
        raise errors[0]


def _on_plain_threads(task: Callable[[], None], threads: int) -> None:
    helpers = [_pool().submit(task) for _ in range(threads - 1)]
    task()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _openmp_parallel() -> Any:
    """The function of the OpenMP that torch is linked to, which runs a task on each thread.

    It is None where there is no such.
    """
    for library in Path(torch.__file__).parent.glob("lib/libtorch_cpu.*"):
        return getattr(ctypes.CDLL(str(library)), "GOMP_parallel", None)
    return None


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "semiprior")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
