"""Borrowing torch's global random state, which a user's network and augmentation draw from."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_CPU = torch.device("cpu")
_turn = threading.RLock()


@contextmanager
def borrowed_random_state(device: torch.device = _CPU) -> Iterator[None]:
    """The state of the CPU and of `device` is put back after. Threads share it, so take turns."""
    others = [] if device.type == "cpu" else [device]
    with _turn, torch.random.fork_rng(others, device_type=device.type):
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed just what is borrowed. `torch.manual_seed` would seed every GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        state = torch.Generator(device).manual_seed(seed).get_state()
        torch.get_device_module(device).set_rng_state(state, device)


def _forget_other_threads() -> None:
    """A forked process lacks the thread whose turn it was, and would wait for ever."""
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
