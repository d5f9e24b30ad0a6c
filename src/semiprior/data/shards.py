"""A Parquet table that may not fit in memory: rows drawn from it, and the way back to the rest."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from semiprior.data import labels
from semiprior.data.subsample import LIMITS, Strata
from semiprior.io.cells import without_point
from semiprior.io.distinct import cell_texts
from semiprior.io.formats import is_parquet
from semiprior.io.locations import Location
from semiprior.io.parquet import RowGroup, pieces_of
from semiprior.io.provenance import with_provenance
from semiprior.io.titles import with_titles
from semiprior.progress import Progress
from semiprior.rules import Rules

# With fewer pieces for each process, a sorted table would give them unlike shares.
_PIECES_FOR_A_PROCESS = 8


class Sharing(Protocol):
    """The processes that read a table between them."""

    rank: int
    count: int

    def gathered(self, thing: Any) -> list[Any]: ...


@dataclass(frozen=True)
class Shard:
    """This process's share of a table, and how to tell its labelled rows.

    Attributes:
        stride: Which rows of the pieces are this process's: their places' remainder and divisor.
        titles: The file's titles for the labels that it has, each with the name that it stands for.
    """

    pieces: list[RowGroup]
    stride: tuple[int, int]
    titles: dict[str, str]
    rules: Rules | None
    unknown: Sequence[str] | None

    def batches(self, titles: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        remainder, divisor = self.stride
        for frame in (frame for piece in self.pieces for frame in piece.batches(titles)):
            frame = with_provenance(frame, is_indexed=True)
            yield frame if divisor == 1 else frame[frame.index % divisor == remainder]

    def labels(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With each unknown one missing."""
        given = frame[list(self.titles)].rename(columns=self.titles)
        if self.rules:
            given = given.reindex(columns=self.rules.outputs)
        with warnings.catch_warnings():  # the drawn rows give the same ones, once
            warnings.simplefilter("ignore")
            return labels.label_frame(given, self.rules, unknown=self.unknown)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row and label, a hash of its value, or 0."""
        return np.column_stack([text_hashes(cells) for _, cells in self.labels(frame).items()])

    def labelled(self) -> Iterator[pd.DataFrame]:
        """A batch for each that has any row with a label."""
        for frame in self.batches():
            if (has_label := self.labels(frame).notna().any(axis=1).to_numpy()).any():
                yield frame[has_label]


@dataclass(frozen=True)
class Subsample:
    """The rows of a large table that `fit` holds in memory.

    Attributes:
        frame: Indexed by their places in the table.
        excess: For each, how many times likelier it was to be drawn than a usual labelled row.
        counts: How many of the table's rows have all labels, some and none.
    """

    frame: pd.DataFrame
    excess: np.ndarray
    counts: tuple[int, int, int]
    source: Shard


class OpenParquet(NamedTuple):
    """A Parquet table's pieces, and its first rows."""

    path: Path
    pieces: list[RowGroup]
    head: pd.DataFrame

    @classmethod
    def of(cls, path: Path, pieces: list[RowGroup]) -> "OpenParquet":
        return cls(path, pieces, next(pieces[0].batches()))


def if_large(table: Location) -> OpenParquet | None:
    """None unless it is Parquet with more cells than are read whole."""
    if not is_parquet(table) or not (table.is_file() or table.is_dir()):
        return None
    pieces = pieces_of(table)
    is_large = sum(len(piece.rows) * piece.columns for piece in pieces) > LIMITS.held_cells
    return OpenParquet.of(table, pieces) if is_large else None


def draw(
    opened: OpenParquet,
    names: Sequence[str],
    rules: Rules | None,
    unknown: Sequence[str] | None,
    seed: int,
    sharing: Sharing,
    *,
    verbose: bool = False,
) -> Subsample:
    """One pass counts the labels, and a second draws. How the files split the rows is no matter."""
    table, pieces, head = opened
    renamed = zip(head.columns, with_titles(head, list(names)).columns, strict=True)
    titles = {title: name for title, name in renamed if name in names}
    source = Shard(pieces, (sharing.rank, sharing.count), titles, rules, unknown)
    if len(pieces) >= _PIECES_FOR_A_PROCESS * sharing.count:
        source = replace(source, pieces=pieces[sharing.rank :: sharing.count], stride=(0, 1))
    counted = sharing.gathered(_counted(source))
    strata = sum((each for each, _ in counted), Strata())
    whole, partly = np.sum([each for _, each in counted], axis=0).tolist()
    blank = sum(len(piece.rows) for piece in pieces) - whole - partly
    most_labelled, most_blank = LIMITS.drawn(head.shape[1])
    usual, of_blank = min(1, most_labelled / max(whole + partly, 1)), most_blank / max(blank, 1)

    parts, rows = [], sum(len(piece.rows) for piece in source.pieces) // source.stride[1]
    with Progress(f"Reading {table}", rows, show=verbose and not sharing.rank) as progress:
        for frame in (frame for frame in source.batches() if len(frame)):
            codes, chances = source.codes(frame), np.full(len(frame), of_blank)
            if (has_label := codes.any(axis=1)).any():
                chances[has_label] = strata.chances(codes[has_label], usual)
            is_drawn = _lots(frame.index, seed) < chances
            if is_drawn.any():
                parts.append((frame[is_drawn], np.where(has_label, chances / usual, 1)[is_drawn]))
            progress.advance(len(frame))
    frames, excesses = zip(*(part for own in sharing.gathered(parts) for part in own), strict=True)
    del parts
    frame = pd.concat(frames)
    order = np.argsort(frame.index)
    frame = frame if frame.index.is_monotonic_increasing else frame.iloc[order]
    frame = with_provenance(frame, head, is_indexed=True)
    return Subsample(frame, np.concatenate(excesses)[order], (whole, partly, blank), source)


def text_hashes(cells: pd.Series) -> np.ndarray:
    """Alike in every batch, whatever its type. An empty cell has 0."""
    codes, texts = cell_texts(cells)
    texts = [*map(without_point, texts)]
    hashes = pd.util.hash_array(np.array(texts, object)).view(np.int64)
    return np.where([*map(bool, texts)], hashes, 0)[codes]


def _counted(source: Shard) -> tuple[Strata, np.ndarray]:
    strata, counts = Strata(), np.zeros(2, int)
    for frame in source.batches(list(source.titles)) if source.titles else ():
        codes = source.codes(frame)
        codes = codes[codes.any(axis=1)]
        strata += Strata.of(codes)
        counts += np.bincount(~codes.all(axis=1), minlength=2)
    return strata, counts


def _lots(places: pd.Index, seed: int) -> np.ndarray:
    """A random number for each row, which depends on its place alone."""
    first = int(places[0])
    random = np.random.Generator(np.random.PCG64(seed).advance(first))
    return random.random(int(places[-1]) + 1 - first)[places - first]
