"""Learning from all the labelled rows of a stream, a block at a time, and a network that does."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, wraps
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.block_store import Block
from semiprior.data.dataset import Dataset
from semiprior.inference.constant import sent
from semiprior.inference.random_state import thread_generator
from semiprior.learners.learner import Fit, on_supervised_rows
from semiprior.models.ensemble import Ensemble
from semiprior.models.mlp import Perceptron
from semiprior.training.loop import Schedule
from semiprior.training.run import Run
from semiprior.training.state import TrainingState

# A fold's model is the final one too, if the fold withheld at most this share of the rows.
MOST_UNSEEN = 0.02

_SCHEDULE = Schedule(
    labelled_batch=512, learning_rate=2e-3, weight_decay=0.05, cooling=0.6, averaging=0.998
)
_MOST_STEPS, _SECONDS_PER_WEIGHT = 40_000, 4e-8


def streamed_rows(data: Dataset) -> int:
    return data.stream.count if data.stream and data.stream.store else 0


def on_every_row(fit: Callable[[Any, Dataset, Run, str], nn.Module]) -> Fit:
    """Decorate a streamed `fit`, which also takes its name in the checkpoint.

    That name changes with the rows. A model that saw nearly all of them is not fitted again.
    """

    @on_supervised_rows
    @wraps(fit)
    def fit_streamed(learner: Any, data: Dataset, run: Run) -> nn.Module:
        assert data.stream and data.stream.store
        stream, store = data.stream, data.stream.store
        if not len(stream.barred) and learner in stream.models:
            return stream.models[learner]
        unseen = sum(size - len(stream.block(number)) for number, size in enumerate(store.sizes))
        counts, digests = zip(*run.processes.gathered((unseen, store.digest)), strict=True)
        model = fit(learner, data, run, f"{run.title(learner.name)} {sum(digests)}")
        if sum(counts) <= MOST_UNSEEN * stream.count and run.part in ("", "fold 0"):
            stream.models[learner] = model
        return model

    return fit_streamed


@dataclass(frozen=True)
class StreamedNetwork:
    """A perceptron that makes so many `epochs` over the stream, or fewer if it is very long."""

    name: str = "network on all rows"
    hidden: tuple[int, ...] = (256, 256)
    epochs: int = 10

    def cost(self, data: Dataset) -> float | None:
        if not streamed_rows(data):
            return None
        weights = sum(before * after for before, after in pairwise(self._sizes(data)))
        return _SECONDS_PER_WEIGHT * weights * self._steps(data)

    @on_every_row
    def fit(self, data: Dataset, run: Run, entry: str) -> nn.Module:
        assert data.stream and data.stream.store
        store, processes = data.stream.store, run.processes
        schedule = replace(_SCHEDULE, steps=self._steps(data))
        network = Perceptron(self._sizes(data))
        network.base.copy_(data.base_logits)
        training = TrainingState(network.to(processes.device), nn.Module(), schedule.weight_decay)
        batch = math.ceil(schedule.labelled_batch / processes.count)
        visits = _visits(np.max(processes.gathered(store.sizes), axis=0), schedule.steps, batch)
        done = training.restore(run.checkpoint.states.get(entry), [steps for _, steps in visits])
        for number, (block_number, steps) in enumerate(visits[done:], done):
            if number and run.checkpoint.is_due:
                run.checkpoint.keep(entry, training.state(number))
            run.reseed(f"{run.title(self.name)} {number}")
            block = data.stream.block(block_number)
            weights = torch.from_numpy(block.weights)
            weights = weights / weights.mean() / batch
            for step, rows in zip(steps, _batches(len(block), batch), strict=False):
                features = torch.from_numpy(store.bins.values(block.numbers[rows.numpy()]))
                gradients = partial(_gradients, block, rows, weights[rows])
                network.set_gradients(sent(features, processes.device), gradients)
                processes.average_gradients(network)
                training.step(schedule.rate(step), schedule.decay(step))
                run.progress.reach((step + 1) / schedule.steps)
        run.checkpoint.keep(entry, training.result(len(visits)))
        return Ensemble.around(training.average.cpu(), torch.ones(data.x.values.shape[1]))

    def _sizes(self, data: Dataset) -> list[int]:
        return [data.x.values.shape[1], *self.hidden, data.space.width]

    def _steps(self, data: Dataset) -> int:
        epoch = 2 + int(1.01 * streamed_rows(data) / _SCHEDULE.labelled_batch)
        return max(epoch, min(self.epochs * epoch, _MOST_STEPS))


def _visits(sizes: np.ndarray, steps: int, batch: int) -> list[tuple[int, range]]:
    """Each block's number in turn, with the steps of one pass over it."""
    visits, done = [], 0
    while done < steps:
        for number in np.flatnonzero(sizes).tolist():
            start, done = done, min(steps, done + math.ceil(sizes[number] / batch))
            visits += [(number, range(start, done))] * (done > start)
    return visits


def _batches(rows: int, size: int) -> Iterator[Tensor]:
    """Shuffled batches without end. They are empty if there are no rows."""
    while True:
        yield from torch.randperm(rows, generator=thread_generator()).split(size)


def _gradients(block: Block, rows: Tensor, weights: Tensor, logits: Tensor) -> Tensor:
    return block.gradients(logits, rows)[0].mul_(sent(weights, logits.device).unsqueeze(1))
