"""What the learners share that read all the labelled rows from disk, a block at a time."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.data.every_row import EveryRow
from semiprior.data.spill import Spill
from semiprior.learners.learner import Fit, on_taught_rows
from semiprior.training.run import Run

# A fold's model is the final one too, if the fold withheld at most this share of the rows.
MOST_UNSEEN = 0.02


def stream_of(data: Dataset) -> tuple[EveryRow, Spill]:
    assert data.every_row and data.every_row.spill
    return data.every_row, data.every_row.spill


def streamed_rows(data: Dataset) -> int:
    return data.every_row.count if data.every_row and data.every_row.spill else 0


def on_every_row(fit: Callable[[Any, Dataset, Run, str], nn.Module]) -> Fit:
    """For a `fit` that also takes its name in the checkpoint, which changes with the rows."""

    @on_taught_rows
    @wraps(fit)
    def fit_streamed(learner: Any, data: Dataset, run: Run) -> nn.Module:
        every, spill = stream_of(data)
        if not len(every.barred) and learner in every.models:
            return every.models[learner]
        blocks = map(spill.block, range(len(spill.sizes)))
        unseen = sum(int((every.weights(block) < block.weights).sum()) for block in blocks)
        counts, digests = zip(*run.processes.gathered((unseen, spill.digest)), strict=True)
        model = fit(learner, data, run, f"{run.title(learner.name)} {sum(digests)}")
        if sum(counts) <= MOST_UNSEEN * every.count and run.part in ("", "fold 0"):
            every.models[learner] = model
        return model

    return fit_streamed
