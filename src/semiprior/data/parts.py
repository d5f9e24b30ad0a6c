"""Reading all of a table's labelled rows, a part at a time: from memory, or from its files."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.data import intake, validation
from semiprior.data.block_store import Part
from semiprior.data.design import time_reader, weights_of_part
from semiprior.data.row_stream import RowStream
from semiprior.data.shards import Sharing, Subsample, text_hashes
from semiprior.errors import counted
from semiprior.io.provenance import provenance_of, table_name, with_provenance
from semiprior.io.titles import with_titles
from semiprior.rules import Rules

_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class InMemory:
    """The labelled rows of a data frame, with the numbers that reading made for each."""

    table: pd.DataFrame
    known: np.ndarray
    weight: Tensor | None
    groups: Tensor | None
    times: Tensor | None

    def stream(
        self,
        labelled: np.ndarray,
        pool: np.ndarray,
        encode: Callable[[pd.DataFrame], np.ndarray],
        sharing: Sharing | None,
    ) -> RowStream:
        size = len(self.table)
        weights = np.ones(size) if self.weight is None else self.weight.numpy()
        keys = np.arange(size) if self.groups is None else self.groups.numpy()
        times = np.zeros(size) if self.times is None else self.times.numpy()
        own = labelled[sharing.rank :: sharing.count] if sharing else labelled

        def parts() -> Iterator[Part]:
            for rows in np.array_split(own, 1 + len(own) * self.table.shape[1] // _CELLS_AT_ONCE):
                part = self.table.iloc[rows]
                if provenance_of(part).source:  # so that a message names the row in the file
                    part = with_provenance(part.set_axis(rows), is_indexed=True)
                yield Part(encode(part), self.known[rows], weights[rows], keys[rows], times[rows])

        return RowStream(parts, len(labelled), keys[pool], times[pool])


@dataclass(frozen=True)
class OnDisk:
    """The labelled rows of a Parquet table.

    `weight`, `groups` and `times` are columns of the drawn rows, under the file's titles.

    Attributes:
        skips: Whether labels that break the rules are set aside, rather than refused.
    """

    drawn: Subsample
    rules: Rules
    skips: bool
    weight: Any
    groups: Any
    times: Any

    def stream(
        self,
        pool: np.ndarray,
        encode: Callable[[pd.DataFrame], np.ndarray],
        with_inputs: Callable[[pd.DataFrame], pd.DataFrame],
    ) -> RowStream:
        sample, source, rules = self.drawn.frame, self.drawn.source, self.rules
        read_times = None if self.times is None else time_reader(self.times, len(sample))

        def times_of(cells: Any, rows: int) -> np.ndarray:
            return read_times(cells).numpy() if read_times else np.zeros(rows)

        def parts() -> Iterator[Part]:
            skipped = 0
            for found in source.labelled():
                frame = with_titles(found, [*sample.columns])
                cells = intake.beside(with_inputs(frame), source.labels(found), rules)
                weights, is_any = np.ones(len(frame)), np.ones(len(frame), bool)
                if self.weight is not None:
                    weights = weights_of_part(frame[self.weight.name], is_any).numpy()
                frame, cells, weights = frame[weights > 0], cells[weights > 0], weights[weights > 0]
                known, *lost = validation.valid_assignments(rules, cells, skip=self.skips)
                kept = np.delete(np.arange(len(frame)), np.union1d(*lost).astype(int))
                skipped += len(frame) - len(kept)
                if len(frame := frame.iloc[kept]):
                    groups, times = (_like(frame, each) for each in (self.groups, self.times))
                    facts = weights[kept], _keys(frame, groups), times_of(times, len(frame))
                    yield Part(encode(frame), intake.with_derived(rules, known[kept]), *facts)
            if skipped:
                problem = f"in all, skipped {counted(skipped, 'row')} as breaking the rules"
                warnings.warn(f"{table_name(sample)}: {problem}.", stacklevel=1)

        keys, times = _keys(sample, self.groups), times_of(self.times, len(sample))
        return RowStream(parts, sum(self.drawn.counts[:2]), keys[pool], times[pool])


def _like(frame: pd.DataFrame, column: pd.Series | None) -> pd.Series | None:
    return None if column is None else frame[column.name]


def _keys(frame: pd.DataFrame, groups: pd.Series | None) -> np.ndarray:
    """A row with no group is one of its own."""
    places = frame.index.to_numpy(np.int64)
    hashes = np.zeros_like(places) if groups is None else text_hashes(groups)
    return np.where(hashes != 0, hashes, places)
