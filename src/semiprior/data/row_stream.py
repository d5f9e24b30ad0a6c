"""The row stream: all of a table's labelled rows, where a dataset holds only some of them."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.block_store import Bins, Block, BlockStore, Part
from semiprior.inference.label_space import LabelSpace
from semiprior.progress import Progress


@dataclass(frozen=True, eq=False)
class RowStream:
    """All the labelled rows, read a block at a time.

    A dataset that loses labelled rows bars them here too, with their groups and later rows.

    Attributes:
        parts: Reads this process's share of the `count` rows.
        keys, times: Of the dataset's own rows, as in a `Part`.
        models: By their learners, those that have seen nearly all the rows.
    """

    parts: Callable[[], Iterable[Part]]
    count: int
    keys: np.ndarray
    times: np.ndarray
    store: BlockStore | None = None
    barred: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    latest: float = math.inf
    models: dict = field(default_factory=dict)

    def take(self, rows: Tensor, labelled: Tensor) -> "RowStream":
        kept = replace(self, keys=self.keys[rows.numpy()], times=self.times[rows.numpy()])
        is_kept = np.isin(labelled, rows)
        if is_kept.all():
            return kept
        barred = np.union1d(self.barred, self.keys[labelled.numpy()[~is_kept]])
        latest = self.times[labelled.numpy()[is_kept]].max(initial=-math.inf)
        return replace(kept, barred=barred, latest=float(latest))

    def keyed_by_content(self, values: np.ndarray) -> "RowStream":
        """Key rows by their features, so that a held-out row bars its copies."""

        def keys(rows: np.ndarray) -> np.ndarray:
            cells = pd.DataFrame(rows[:, : values.shape[1]])
            return pd.util.hash_pandas_object(cells, index=False).to_numpy().view(np.int64)

        def parts() -> Iterator[Part]:
            return (part._replace(keys=keys(part.values)) for part in self.parts())

        return replace(self, parts=parts, keys=keys(values))

    def block(self, number: int) -> Block:
        """A block of the store, without the rows that are barred."""
        assert self.store
        rows = self.store.records(number)
        kept = ~pd.Index(rows["key"]).isin(self.barred) & ~(rows["time"] > self.latest)
        kept &= rows["weight"] > 0
        known = torch.from_numpy(rows["known"][kept].astype(np.int64))
        return Block(self.store.space, rows["numbers"][kept], known, rows["weight"][kept])

    @contextmanager
    def spilled(
        self, sample: Tensor, space: LabelSpace, processes: int, seed: int, progress: Progress
    ) -> Iterator["RowStream"]:
        """Keep the rows in a block store while the context lasts. The `sample` sets the bins."""

        def counted() -> Iterator[Part]:
            done = 0
            for part in self.parts():
                yield part._replace(values=part.values[:, : sample.shape[1]])
                done += len(part.known) * processes
                progress.reach(min(1, done / self.count))

        with tempfile.TemporaryDirectory(prefix="semiprior-") as folder:
            store = BlockStore(Path(folder), Bins.of(sample.numpy()), space)
            store.write(counted(), self.count // processes, self.count, seed)
            yield replace(self, store=store)
