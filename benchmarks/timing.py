"""Timing several functions side by side."""

import time
from statistics import median

import torch


def race(*contestants, rounds=5, round_seconds=0.05):
    """Each one's median seconds for a call. They take turns, so that noise hits all alike."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    times = [[] for _ in contestants]
    for _ in range(rounds):
        for call, seconds in zip(contestants, times, strict=True):
            wait()
            start, calls = time.perf_counter(), 0
            while not calls or time.perf_counter() - start < round_seconds:
                call()
                calls += 1
            wait()
            seconds.append((time.perf_counter() - start) / calls)
    return [sorted(seconds)[rounds // 2] for seconds in times]


def race_between(other_work, *contestants, rounds=41):
    """Likewise, with other work before each call. It is not timed, but it empties the caches."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    times = [[] for _ in contestants]
    for _ in range(rounds):
        for call, seconds in zip(contestants, times, strict=True):
            other_work()
            wait()
            start = time.perf_counter()
            call()
            wait()
            seconds.append(time.perf_counter() - start)
    return [*map(median, times)]
