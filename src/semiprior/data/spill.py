"""All of a table's labelled rows in temporary files: blocks, each a random part that fits."""

import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.bins import Bins
from semiprior.inference.constant import sent
from semiprior.inference.cores import Memory
from semiprior.inference.label_space import LabelSpace, Observed

# Trees that are grown on a part of the rows are clearly worse, so blocks are large.
_MOST_ROWS, _MOST_BYTES, _MOST_TARGET_CELLS = 2_500_000, 300_000_000, 25_000_000
# So many bytes of blocks stay in memory once they are read.
_KEPT_BYTES = 600_000_000
_TUNING_ROWS, _TUNING_SHARE = 30_000, 0.05


class Part(NamedTuple):
    """Labelled rows as numbers. Rows of one group have the same `key`."""

    values: np.ndarray
    known: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    times: np.ndarray


class Block:
    def __init__(self, rows: np.ndarray, space: LabelSpace) -> None:
        self.numbers, self._space = np.asfortranarray(rows["numbers"]), space
        self.known = torch.from_numpy(rows["known"].astype(np.int64))
        self.weights, self.keys, self.times = (rows[x].copy() for x in ("weight", "key", "time"))
        self._inputs = space.inputs(self.known, torch.empty(len(rows), 0))

    def __len__(self) -> int:
        return len(self.known)

    def slopes(self, logits: Tensor, rows: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """Of minus these rows' log-likelihood, at their logits; and their marginals."""
        space = self._space
        targets = space.targets(space.belief(logits, self._inputs[rows]))
        marginals = space.marginals(targets)
        if self._aims is not None:
            return marginals - sent(self._aims[rows], logits.device), marginals
        return marginals - space.marginals(self._observed.narrowed(targets, rows)), marginals

    def log_likelihood(self, logits: Tensor) -> Tensor:
        return self._observed.log_prob(self._space.belief(logits, self._inputs))

    @cached_property
    def _observed(self) -> Observed:
        return self._space.observed(self.known)

    @cached_property
    def _aims(self) -> Tensor | None:
        is_whole = self._space.is_known(self.known).all()
        return self._space.indicators(self.known) if is_whole else None


class Spill:
    """Block 0 is small, and holds whole groups, so that a learner can tune itself on it.

    Attributes:
        sizes: The rows of each block.
        digest: Tells these rows from others.
    """

    def __init__(self, folder: Path, bins: Bins, space: LabelSpace) -> None:
        self.folder, self.bins, self._space = folder, bins, space
        columns = [("numbers", "u1", (len(bins.edges),)), ("known", "i4", (space.columns,))]
        self._row = np.dtype([*columns, ("weight", "f4"), ("key", "i8"), ("time", "f8")])
        self.sizes, self.digest = np.zeros(0, int), 0
        self._kept = Memory()

    def write(self, parts: Iterable[Part], rows: int, of_all: int, seed: int) -> None:
        """About so many `rows` come, which are this process's share `of_all`."""
        outputs = max(self._space.size, self._space.width, self._space.columns)
        most = min(_MOST_ROWS, _MOST_BYTES // self._row.itemsize, _MOST_TARGET_CELLS // outputs)
        count, random = 1 + rows // most, np.random.default_rng(seed)
        tuning = min(_TUNING_SHARE, min(_TUNING_ROWS, most) / of_all)
        self.sizes = np.zeros(1 + count, int)
        for part in parts:
            packed = np.empty(len(part.known), self._row)
            fields = (self.bins.numbers(part.values), *part[1:])
            for name, values in zip(self._row.names or (), fields, strict=True):
                packed[name] = values
            self.digest = zlib.crc32(packed.tobytes(), self.digest)
            is_tuning = pd.util.hash_array(part.keys) < tuning * 2.0**64
            is_tuning &= self.sizes[0] < most
            blocks = np.where(is_tuning, 0, 1 + random.integers(count, size=len(packed)))
            self.sizes += np.bincount(blocks, minlength=len(self.sizes))
            for number, at in pd.Series(blocks).groupby(blocks).indices.items():
                with self._path(number).open("ab") as stream:
                    stream.write(packed[at].tobytes())

    def block(self, number: int) -> Block:
        def read() -> Block:
            rows = np.fromfile(self._path(number), self._row) if self.sizes[number] else None
            return Block(np.empty(0, self._row) if rows is None else rows, self._space)

        in_memory = self._row.itemsize + 8 * (self._space.columns + self._space.size)
        is_kept = self.sizes[: number + 1].sum() * in_memory <= _KEPT_BYTES
        return self._kept.once(number, read) if is_kept or not number else read()

    def _path(self, number: int) -> Path:
        return self.folder / f"block {number}"
