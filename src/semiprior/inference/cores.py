"""Running tasks concurrently, one to a core, with a cache of the results that they share.

For the small matrices of a fit, that gains more than torch's own threads do.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import torch
from threadpoolctl import ThreadpoolController

from semiprior.inference.random_state import use_own_generator

Thing = TypeVar("Thing")

# More would wait for Python's lock. Any further cores go to torch's threads within each task.
_MOST_AT_ONCE = 4
_THREADS_FOR_A_CORE = 3

_here = threading.local()
_entering = threading.Lock()


def run_concurrently(tasks: Sequence[Callable[[], Thing]], stop: Callable[[], None]) -> list[Thing]:
    """Run the tasks on threads. After an error or an interrupt, `stop` should end the others."""
    cores = torch.get_num_threads()
    at_once = min(cores, len(tasks), _MOST_AT_ONCE)
    if at_once < 2:
        return [task() for task in tasks]
    turns, each = threading.Semaphore(at_once), cores // at_once

    def settle() -> None:
        _here.turns = turns
        _use_cores(each)

    def in_turn(task: Callable[[], Thing]) -> Thing:
        with turns:
            return task()

    pool = ThreadPoolExecutor(_THREADS_FOR_A_CORE * at_once, "semiprior", settle)
    try:
        futures = [pool.submit(in_turn, task) for task in tasks]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
        return [future.result() for future in futures]
    except BaseException:
        stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def map_concurrently(function: Callable[[Any], Thing], items: Iterable[Any]) -> Iterator[Thing]:
    """Like `map`, with an item for each core at a time. Results and errors come in order."""
    cores, rest = torch.get_num_threads(), iter(items)
    first = [*islice(rest, 2)]
    if (at_once := min(cores, _MOST_AT_ONCE)) < 2 or len(first) < 2:
        yield from map(function, chain(first, rest))
        return
    waiting: deque[Future[Thing]] = deque()
    pool = ThreadPoolExecutor(at_once, "semiprior", _use_cores, (cores // at_once,))
    try:
        for item in chain(first, rest):
            waiting.append(pool.submit(function, item))
            if len(waiting) > at_once:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _use_cores(count: int) -> None:
    """Set up a new thread."""
    use_own_generator()
    torch.get_num_threads()  # a thread's first call would undo the next line
    torch.set_num_threads(count)
    libraries().limit(limits=count, user_api="openmp")


@cache
def libraries() -> ThreadpoolController:
    """The native libraries' thread pools. scikit-learn has loaded them all by the time of a fit."""
    return ThreadpoolController()


class Cache:
    """Results by key, each computed once. A task that waits for one lends its core to another."""

    def __init__(self) -> None:
        self._entries: dict[object, Future] = {}

    def once(self, key: object, make: Callable[[], Thing]) -> Thing:
        own: Future = Future()
        with _entering:
            entry = self._entries.setdefault(key, own)
        if entry is own:
            try:
                own.set_result(make())
            except BaseException as error:
                del self._entries[key]
                own.set_exception(error)
        elif not entry.done() and hasattr(_here, "turns"):
            _here.turns.release()
            wait([entry])
            _here.turns.acquire()
        return entry.result()

    def holds(self, thing: Any) -> bool:
        """Whether this very object is one of the results."""
        return any(each.done() and each.result() is thing for each in [*self._entries.values()])
