"""A perceptron that passes over all the labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.block_store import Block
from semiprior.data.dataset import Dataset
from semiprior.inference.constant import sent
from semiprior.inference.random_state import thread_generator
from semiprior.learners.streamed import on_every_row, stream_of, streamed_rows
from semiprior.models.ensemble import Ensemble
from semiprior.models.mlp import Perceptron
from semiprior.training.loop import Schedule
from semiprior.training.run import Run
from semiprior.training.state import TrainingState


@dataclass(frozen=True)
class StreamedNetwork:
    """It makes so many `passes`, or fewer down to one, to keep within `most_steps`."""

    name: str = "network on all rows"
    schedule: Schedule = Schedule(
        labelled_batch=512, learning_rate=2e-3, weight_decay=0.05, cooling=0.6, averaging=0.998
    )
    hidden: tuple[int, ...] = (256, 256)
    passes: int = 10
    most_steps: int = 40_000
    seconds_per_weight: float = 4e-8

    def cost(self, data: Dataset) -> float | None:
        if not streamed_rows(data):
            return None
        weights = sum(before * after for before, after in pairwise(self._sizes(data)))
        return self.seconds_per_weight * weights * self._steps(data)

    @on_every_row
    def fit(self, data: Dataset, run: Run, entry: str) -> nn.Module:
        processes, schedule = run.processes, replace(self.schedule, steps=self._steps(data))
        network = Perceptron(self._sizes(data))
        network.base.copy_(data.base_logits)
        training = TrainingState(network.to(processes.device), nn.Module(), schedule.weight_decay)
        bins, batch = stream_of(data)[1].bins, -(-schedule.labelled_batch // processes.count)
        visits = self._visits(data, run, schedule.steps, batch)
        done = training.restore(run.checkpoint.states.get(entry), [steps for _, steps in visits])
        for number in range(done, len(visits)):
            if number and run.checkpoint.is_due:
                run.checkpoint.keep(entry, training.state(number))
            run.reseed(f"{run.title(self.name)} {number}")
            block_number, steps = visits[number]
            block = stream_of(data)[1].block(block_number)
            numbers, weights = (
                np.ascontiguousarray(block.numbers),
                stream_of(data)[0].weights(block),
            )
            shares = torch.from_numpy(
                weights / (weights[weights > 0].mean() if weights.any() else 1)
            )
            for step, rows in zip(steps, _batches(weights, batch), strict=False):
                features = sent(
                    torch.from_numpy(bins.values(numbers[rows.numpy()])), processes.device
                )
                network.set_gradients(features, partial(_slopes, block, rows, shares[rows] / batch))
                processes.average_gradients(network)
                training.step(schedule.rate(step), schedule.decay(step))
                run.progress.reach((step + 1) / schedule.steps)
        run.checkpoint.keep(entry, training.result(len(visits)))
        return Ensemble.around(training.average.cpu(), torch.ones(data.x.values.shape[1]))

    def _visits(self, data: Dataset, run: Run, steps: int, batch: int) -> list[tuple[int, range]]:
        """Each block in turn, with a pass's steps. All processes take the same."""
        sizes = np.max(run.processes.gathered(stream_of(data)[1].sizes), axis=0)
        visits, done = [], 0
        while done < steps:
            for number in np.flatnonzero(sizes).tolist():
                start, done = done, min(steps, done - (-int(sizes[number]) // batch))
                visits += [(number, range(start, done))] * (done > start)
        return visits

    def _sizes(self, data: Dataset) -> list[int]:
        return [data.x.values.shape[1], *self.hidden, data.space.width]

    def _steps(self, data: Dataset) -> int:
        one_pass = 2 + int(1.01 * streamed_rows(data) / self.schedule.labelled_batch)
        return max(one_pass, min(self.passes * one_pass, self.most_steps))


def _batches(weights: np.ndarray, size: int) -> Iterator[Tensor]:
    """Without end, of the rows that count. They are empty if none does."""
    rows = torch.from_numpy(np.flatnonzero(weights))
    while True:
        yield from rows[torch.randperm(len(rows), generator=thread_generator())].split(size)


def _slopes(block: Block, rows: Tensor, shares: Tensor, logits: Tensor) -> Tensor:
    return block.slopes(logits, rows)[0].mul_(sent(shares, logits.device).unsqueeze(1))
