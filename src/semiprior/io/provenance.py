"""Where a data frame's rows came from, and how errors name them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from semiprior.errors import DataError, did_you_mean, some_of


@dataclass(frozen=True)
class Provenance:
    """What reading a file found out besides its cells.

    Attributes:
        source: The file's name, or empty for a frame from no file.
        separator: Empty for a format that has numbers of its own, and None without a file.
        rows_before: How many of the file's rows precede this batch.
        is_indexed: Whether the index holds the rows' places in the file, as in a subsample.
        witnesses: For each column, cells from all of the file that show how it is spelt.
        decimal_commas: The columns whose commas `read_table` has turned into points.
        skipped, first_skipped: How many rows had no data, and the line of the first.
        pictures: For a folder of pictures, what the paths in its column `file` are relative to.
    """

    source: str = ""
    separator: str | None = None
    rows_before: int = 0
    is_indexed: bool = False
    witnesses: Mapping[str, list[str]] = field(default_factory=dict)
    decimal_commas: frozenset[str] = frozenset()
    skipped: int = 0
    first_skipped: int = 0
    pictures: Path | None = None


class _EqualToBase(type):
    """Lets a subclass pass for its pandas class, since `pandas.testing` compares the classes too.

    Otherwise a user's `assert_frame_equal` would fail between our frame and a plain one.
    """

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__bases__[-1]

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.__bases__[-1])

    __hash__ = type.__hash__


class _Sourced:
    """pandas hands a subclass's `_metadata` on to every slice and copy, but not through concat."""

    _provenance = Provenance()

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> Any:
        if method == "concat":
            # Before pandas 3 they are called `objs`.
            first, *rest = map(provenance_of, getattr(other, "input_objs", None) or other.objs)
            if all(each == first for each in rest):
                self._provenance = first
        return super().__finalize__(other, method, **options)  # type: ignore[misc]


class SourceColumn(_Sourced, pd.Series, metaclass=_EqualToBase):
    """A column of a `SourceFrame`."""

    _metadata = [*pd.Series._metadata, "_provenance"]  # noqa: RUF012
    _constructor = property(lambda _: SourceColumn)
    _constructor_expanddim = property(lambda _: SourceFrame)


class SourceFrame(_Sourced, pd.DataFrame, metaclass=_EqualToBase):
    """A data frame with a `Provenance`."""

    _metadata = ["_provenance"]  # noqa: RUF012
    _constructor = property(lambda _: SourceFrame)
    _constructor_sliced = property(lambda _: SourceColumn)


def provenance_of(cells: pd.DataFrame | pd.Series) -> Provenance:
    return cells._provenance if isinstance(cells, _Sourced) else _Sourced._provenance


def with_provenance(
    frame: pd.DataFrame, like: pd.DataFrame | None = None, **changes: Any
) -> SourceFrame:
    """The same cells, with the frame's own provenance or that of `like`, and these changes."""
    result = SourceFrame(frame, copy=False)
    result._provenance = replace(provenance_of(frame if like is None else like), **changes)
    return result


def table_name(frame: pd.DataFrame) -> str:
    return provenance_of(frame).source or "the table"


def row_name(frame: pd.DataFrame, position: int) -> str:
    """A file's rows count from 1, below the header. A data frame's go by their index."""
    own = provenance_of(frame)
    if not own.source:
        return f"row {frame.index[position]}"
    if own.is_indexed:
        return f"row {frame.index[position] + 1}"
    line = f" (line {frame.index[position]})" if frame.index.name == "line" else ""
    return f"row {own.rows_before + position + 1}{line}"


def require_columns(frame: pd.DataFrame, names: Sequence[str], wanted_by: str) -> None:
    titles = set(frame.columns.tolist())
    missing = [name for name in names if name not in titles]
    if missing:
        others = [str(title) for title in titles.difference(names)]
        raise DataError(
            f"{table_name(frame)}: no column is called {some_of([f'`{name}`' for name in missing])}"
            f", which {wanted_by}.{did_you_mean(missing[0], others)}"
        )
