"""What the learners of one fit share."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from semiprior.inference.random_state import borrowed_random_state, seed_torch
from semiprior.progress import Progress
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.distributed import Processes


@dataclass(frozen=True)
class Run:
    """A seed, and where to compute, keep the work and show progress.

    Attributes:
        part: Which of a learner's fits this is, such as `fold 0`.
        is_control: Whether it is the second fit of that part, without the unlabelled rows. It
            has the first one's seeds, so that only the rows differ.
    """

    seed: int
    processes: Processes = field(default_factory=Processes)
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    progress: Progress = field(default_factory=lambda: Progress("Training", 1, show=False))
    part: str = ""
    is_control: bool = False

    def title(self, learner: str) -> str:
        """The name of this fit's seeds."""
        return f"{learner} {self.part}".strip()

    def entry(self, learner: str) -> str:
        """The name of this fit in the checkpoint."""
        return self.title(learner) + " control" * self.is_control

    def reseed(self, name: str) -> int:
        """Each part draws from a seed of its own, so that a resumed fit can skip finished ones."""
        seed = zlib.crc32(f"{self.seed} {name}".encode())
        seed_torch(seed, self.processes.device)
        return seed

    @contextmanager
    def started(self) -> Iterator["Run"]:
        """Fitting seeds torch, for the user's network too. Its state is put back after."""
        with borrowed_random_state(self.processes.device), torch.enable_grad(), self.progress:
            yield self
