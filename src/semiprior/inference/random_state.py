"""Each thread's random generator, and loans of torch's global one to a user's own code."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_CPU = torch.device("cpu")
_turn, _lending = threading.RLock(), threading.Lock()
_here = threading.local()


@contextmanager
def borrowed_random_state(device: torch.device = _CPU) -> Iterator[None]:
    """Restore the state of the CPU and of `device` afterwards. Threads share it, so take turns."""
    others = [] if device.type == "cpu" else [device]
    with _turn, torch.random.fork_rng(others, device_type=device.type):
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed just what is borrowed. `torch.manual_seed` would seed every GPU."""
    thread_generator().manual_seed(seed)
    if device.type != "cpu":
        state = torch.Generator(device).manual_seed(seed).get_state()
        torch.get_device_module(device).set_rng_state(state, device)


def use_own_generator() -> None:
    """Give this thread a generator of its own. Seeded alike, it draws as the global one would."""
    _here.generator = torch.Generator()


def thread_generator() -> torch.Generator:
    """This thread's generator. A learner samples from it, so that it can run beside others."""
    return getattr(_here, "generator", torch.default_generator)


@contextmanager
def lent_global_generator() -> Iterator[None]:
    """For code that takes no generator: lets the global one stand in for this thread's."""
    if (own := thread_generator()) is torch.default_generator:
        yield
        return
    with _lending:
        torch.set_rng_state(own.get_state())
        yield
        own.set_state(torch.get_rng_state())


def _forget_other_threads() -> None:
    """A forked process lacks the thread whose turn it was, and would wait for ever."""
    global _turn, _lending
    _turn, _lending = threading.RLock(), threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
