"""What the learners of one fit share."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import torch

from semiprior.inference.cores import libraries, run_concurrently
from semiprior.inference.random_state import borrowed_random_state, seed_torch
from semiprior.progress import Progress
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.distributed import Processes

Thing = TypeVar("Thing")

_LONG_SECONDS = 10.0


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

    def tasks(
        self, tasks: Sequence[Callable[["Run"], Thing]], costs: Sequence[float], *, at_once: bool
    ) -> list[Thing]:
        """Each task's result. `at_once` lets them share the cores, the costliest first.

        A long task that outlasts all the others has the cores to itself, after them.
        """
        branches = [self.progress.branch(cost / (sum(costs) or 1)) for cost in costs]
        results: dict[int, Thing] = {}

        def do(at: int) -> None:
            branches[at].advance(0)
            results[at] = tasks[at](replace(self, progress=branches[at]))
            branches[at].reach(1)

        def stop() -> None:
            for branch in branches:
                branch.is_stopped = True

        order = alone = [*range(len(tasks))]
        if at_once and self.processes.count == 1 and self.processes.device.type == "cpu":
            most = max(_LONG_SECONDS, sum(costs) / 2)
            alone = [at for at in order if costs[at] > most]
            shared = sorted({*order} - {*alone}, key=lambda at: -costs[at])
            run_concurrently([partial(do, at) for at in shared], stop)
        for at in alone:
            do(at)
        return [results[at] for at in order]

    @contextmanager
    def started(self) -> Iterator["Run"]:
        """Fitting seeds torch, for the user's network too. Its state is put back after."""
        # SciPy's searches would wake its own threads, which then spin against torch's.
        with (
            borrowed_random_state(self.processes.device),
            libraries().select(prefix="libscipy_openblas").limit(limits=1),
            torch.enable_grad(),
            self.progress,
        ):
            yield self


def seed_from(random_state: Any) -> int:
    from sklearn.utils import check_random_state  # slow to load

    return int(check_random_state(random_state).randint(2**31 - 1))
