"""The block store: all labelled rows, binned to a byte a feature, in temporary files."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.inference.constant import sent
from semiprior.inference.label_space import LabelSpace, Observed

MOST_BINS = 255
# Edges follow the rows, the distinct values and the range, so that tails and rare values get some.
_BY_ROWS, _BY_VALUES, _BY_RANGE = 192, 44, 18

# Trees that are grown on a part of the rows are clearly worse, so blocks are large.
_MOST_ROWS, _MOST_BYTES, _MOST_TARGET_CELLS = 2_500_000, 300_000_000, 25_000_000
_VALIDATION_ROWS, _VALIDATION_SHARE = 30_000, 0.05


@dataclass(frozen=True)
class Bins:
    """Histogram bins. A value's bin is the number of its column's `edges` that lie below it.

    Attributes:
        middles: (columns, bins): the mean of each bin's values.
    """

    edges: list[np.ndarray]
    middles: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "Bins":
        edges, middles = [], np.zeros((sample.shape[1], MOST_BINS), np.float32)
        for column, own in zip(sample.T, middles, strict=True):
            edges.append(found := _edges(np.sort(column)))
            numbers, size = np.searchsorted(found, column), len(found) + 1
            counts, totals = (np.bincount(numbers, each, size) for each in (None, column))
            ends = np.r_[column.min(), found, column.max()]
            own[:size] = np.where(counts, totals / counts.clip(1), (ends[:-1] + ends[1:]) / 2)
        return cls(edges, middles)

    def numbers(self, values: np.ndarray) -> np.ndarray:
        pairs = zip(self.edges, np.ascontiguousarray(values.T), strict=True)
        return np.array([np.searchsorted(*pair) for pair in pairs], np.uint8).T

    def values(self, numbers: np.ndarray) -> np.ndarray:
        return self.middles.ravel().take(numbers + MOST_BINS * np.arange(numbers.shape[1]))


def _edges(ordered: np.ndarray) -> np.ndarray:
    distinct = np.unique(ordered)
    between = distinct[:-1] + np.diff(distinct) / 2
    if len(distinct) <= MOST_BINS:
        return between
    marks = [
        ordered[np.linspace(0, len(ordered) - 1, _BY_ROWS).astype(int)],
        distinct[np.linspace(0, len(distinct) - 1, _BY_VALUES).astype(int)],
        np.linspace(distinct[0], distinct[-1], _BY_RANGE),
    ]
    after = np.searchsorted(between, np.concatenate(marks)).clip(max=len(between) - 1)
    return np.unique(between[after])


class Part(NamedTuple):
    """Labelled rows as numbers. Rows of one group have the same `key`."""

    values: np.ndarray
    known: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    times: np.ndarray


@dataclass(frozen=True, eq=False)
class Block:
    """Labelled rows with binned features.

    Attributes:
        numbers: Each feature's bin.
        soft_labels: The marginals to learn in place of `known`, if some row has no gold label.
    """

    space: LabelSpace
    numbers: np.ndarray
    known: Tensor
    weights: np.ndarray
    soft_labels: Tensor | None = None

    def __len__(self) -> int:
        return len(self.known)

    def take(self, rows: np.ndarray) -> "Block":
        soft_labels = None if self.soft_labels is None else self.soft_labels[rows]
        return Block(
            self.space, self.numbers[rows], self.known[rows], self.weights[rows], soft_labels
        )

    def gradients(self, logits: Tensor, rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        """The gradients of these rows' negative log-likelihood, and their marginals."""
        space = self.space
        targets = space.targets(space.belief(logits, self._inputs[rows]))
        marginals = space.marginals(targets)
        if self._fixed_targets is not None:
            return marginals - sent(self._fixed_targets[rows], logits.device), marginals
        return marginals - space.marginals(self._observed.narrowed(targets, rows)), marginals

    def log_likelihood(self, logits: Tensor) -> Tensor:
        return self._observed.log_prob(self.space.belief(logits, self._inputs))

    @cached_property
    def _inputs(self) -> Tensor:
        return self.space.inputs(self.known, torch.empty(len(self), 0))

    @cached_property
    def _observed(self) -> Observed:
        return self.space.observed(self.known)

    @cached_property
    def _fixed_targets(self) -> Tensor | None:
        """None if some labels are partial, since their targets depend on the logits."""
        is_whole = self.space.is_known(self.known).all()
        return self.space.indicators(self.known) if is_whole else self.soft_labels


class BlockStore:
    """Rows on disk, in blocks. Block 0 is a small validation set, and holds whole groups.

    Attributes:
        sizes: The rows of each block.
        digest: Tells these rows from others.
    """

    def __init__(self, folder: Path, bins: Bins, space: LabelSpace) -> None:
        self.folder, self.bins, self.space = folder, bins, space
        columns = [("numbers", "u1", (len(bins.edges),)), ("known", "i4", (space.columns,))]
        self._row = np.dtype([*columns, ("weight", "f4"), ("key", "i8"), ("time", "f8")])
        self.sizes, self.digest = np.zeros(0, int), 0

    def write(self, parts: Iterable[Part], rows: int, of_all: int, seed: int) -> None:
        """Store the parts, which hold about `rows`: this process's share `of_all`."""
        outputs = max(self.space.size, self.space.width, self.space.columns)
        most = min(_MOST_ROWS, _MOST_BYTES // self._row.itemsize, _MOST_TARGET_CELLS // outputs)
        count, random = 1 + rows // most, np.random.default_rng(seed)
        validation = min(_VALIDATION_SHARE, min(_VALIDATION_ROWS, most) / of_all)
        self.sizes = np.zeros(1 + count, int)
        for part in parts:
            packed = np.empty(len(part.known), self._row)
            fields = (self.bins.numbers(part.values), *part[1:])
            for name, values in zip(self._row.names or (), fields, strict=True):
                packed[name] = values
            self.digest = zlib.crc32(packed.tobytes(), self.digest)
            is_validation = pd.util.hash_array(part.keys) < validation * 2.0**64
            is_validation &= self.sizes[0] < most
            blocks = np.where(is_validation, 0, 1 + random.integers(count, size=len(packed)))
            self.sizes += np.bincount(blocks, minlength=len(self.sizes))
            for number, at in pd.Series(blocks).groupby(blocks).indices.items():
                with self._path(number).open("ab") as stream:
                    stream.write(packed[at].tobytes())

    def records(self, number: int) -> np.ndarray:
        """A block's rows, with the fields `numbers`, `known`, `weight`, `key` and `time`."""
        if not self.sizes[number]:
            return np.empty(0, self._row)
        return np.fromfile(self._path(number), self._row)

    def _path(self, number: int) -> Path:
        return self.folder / f"block {number}"
