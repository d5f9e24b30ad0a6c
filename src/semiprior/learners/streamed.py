"""What the learners share that read all the labelled rows from disk, a block at a time."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from torch import nn

from semiprior.data.block_store import BlockStore
from semiprior.data.dataset import Dataset
from semiprior.data.row_stream import RowStream
from semiprior.learners.learner import Fit, on_supervised_rows
from semiprior.training.run import Run

# A fold's model is the final one too, if the fold withheld at most this share of the rows.
MOST_UNSEEN = 0.02


def stream_of(data: Dataset) -> tuple[RowStream, BlockStore]:
    assert data.stream and data.stream.store
    return data.stream, data.stream.store


def streamed_rows(data: Dataset) -> int:
    return data.stream.count if data.stream and data.stream.store else 0


def on_every_row(fit: Callable[[Any, Dataset, Run, str], nn.Module]) -> Fit:
    """For a `fit` that also takes its name in the checkpoint, which changes with the rows."""

    @on_supervised_rows
    @wraps(fit)
    def fit_streamed(learner: Any, data: Dataset, run: Run) -> nn.Module:
        every, store = stream_of(data)
        if not len(every.barred) and learner in every.models:
            return every.models[learner]
        blocks = map(store.block, range(len(store.sizes)))
        unseen = sum(int((every.weights(block) < block.weights).sum()) for block in blocks)
        counts, digests = zip(*run.processes.gathered((unseen, store.digest)), strict=True)
        model = fit(learner, data, run, f"{run.title(learner.name)} {sum(digests)}")
        if sum(counts) <= MOST_UNSEEN * every.count and run.part in ("", "fold 0"):
            every.models[learner] = model
        return model

    return fit_streamed
