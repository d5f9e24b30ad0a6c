"""Labels that come in tables of their own, and tables with a row for each annotator's judgement."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from semiprior.errors import DataError, counted, shortened, some_of
from semiprior.features.arrays import as_frame
from semiprior.io.locations import location_of
from semiprior.io.provenance import require_columns, row_name, table_name, with_provenance
from semiprior.io.reading import TableFile
from semiprior.io.row_keys import ROW_KEY, plain_texts, row_keys
from semiprior.io.titles import with_titles

ANNOTATOR, PICKED = "annotator", "picked"
_MOST_CELLS = 300_000_000  # rows times annotators, at a byte each
_CHANGED_CELLS = (
    " That key is a hash of a row's cells. If the table has gained or lost a column, delete "
    f"`{ROW_KEY}`, and the rows are joined by their other columns."
)


class Judged(NamedTuple):
    """Label cells, each with the item that it is of, who gave it, and whether it was suggested."""

    labels: pd.DataFrame
    items: np.ndarray
    annotators: np.ndarray
    is_active: np.ndarray

    @property
    def overlap(self) -> float:
        """The share of the items with an annotator that have several."""
        pairs = pd.DataFrame({"item": self.items, "by": self.annotators})[self.annotators != ""]
        return float((pairs.groupby("item").by.nunique() > 1).mean()) if len(pairs) else 0.0


class Joined(NamedTuple):
    """For each row of the table: its true labels, and a column for each annotator and label.

    Attributes:
        annotators: For each of those columns, its label.
        is_repeat: Whether an earlier row is of the same item, and so stands for this one.
    """

    labels: pd.DataFrame
    votes: pd.DataFrame
    annotators: dict[str, str]
    is_active: np.ndarray
    is_repeat: np.ndarray


def vote_title(label: str, annotator: str) -> str:
    return f"{label} by {annotator}"


def label_titles(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> list[str]:
    """The columns of these tables of labels that are neither the table's nor about the labels."""
    titles = dict.fromkeys(
        title for each in tables for title in with_titles(each, [*table.columns, ANNOTATOR, PICKED])
    )
    return [x for x in titles if x not in (*table.columns, ANNOTATOR, PICKED, ROW_KEY)]


def judged_rows(
    X: pd.DataFrame, y: pd.DataFrame, tables: Sequence[pd.DataFrame], keys: list[str]
) -> tuple[np.ndarray, Judged]:
    """Each row's item, and all the labels. An item is known by the `keys` that all tables have."""
    names = [*y.columns]
    titles = [*names, *X.columns, ANNOTATOR, PICKED]
    tables = [with_titles(each, titles) for each in tables if len(each)]
    if tables and ROW_KEY not in X.columns and all(ROW_KEY in each.columns for each in tables):
        X, keys = X.assign(**{ROW_KEY: row_keys(X[keys])}), [ROW_KEY]
    for each in tables:
        keys = [name for name in keys if name in each.columns]
        if not keys or each.columns.intersection(names).empty:
            lacks = (
                f"none of the labels, {some_of(names, 5)}"
                if keys
                else "no key, or other column to join by"
            )
            raise DataError(f"{table_name(each)}: it has {lacks}.")
    items, known = pd.factorize(_names(X, keys))
    parts = [_judged(y, X, items)]
    for each in tables:
        own = _names(each, keys)
        parts.append(_judged(each.reindex(columns=names), each, found := known.get_indexer(own)))
        is_stray = (found < 0) & each.filter(names).notna().any(axis=1).to_numpy()
        if strays := np.flatnonzero(is_stray).tolist():
            places = [f"`{shortened(own[at], 40)}` ({row_name(each, at)})" for at in strays]
            problem = f"{counted(len(strays), 'row')} with a `{keys[0]}` that {table_name(X)} lacks"
            advice = _CHANGED_CELLS if keys == [ROW_KEY] else ""
            raise DataError(f"{table_name(each)}: it has {problem}: {some_of(places, 5)}.{advice}")
    labels = pd.concat([part.labels.astype(object) for part in parts], ignore_index=True)
    rest = (np.concatenate(each) for each in [*zip(*parts, strict=True)][1:])
    return items, Judged(labels, *rest)


def joined(X: pd.DataFrame, items: np.ndarray, judged: Judged, *, are_votes: bool) -> Joined:
    """With `are_votes`, a label that has an annotator is no true label, but a vote."""
    is_vote = (judged.annotators != "") & are_votes
    codes, names = pd.factorize(judged.annotators[is_vote], sort=True)
    if len(names) * len(X) * judged.labels.shape[1] > _MOST_CELLS:
        sizes = f"{len(names):,} annotators of {len(X):,} rows"
        raise DataError(f"{table_name(X)}: {sizes} are too many. Keep the busiest annotators.")
    labels, votes, annotators = {}, {}, {}
    for label, cells in judged.labels.items():
        labels[label] = _agreed(X, items, cells[~is_vote], judged.items[~is_vote])
        states, values = pd.factorize(cells[is_vote])
        table = np.full((len(names), len(X)), -1, np.min_scalar_type(-len(values) - 1))
        said = states >= 0  # an annotator's later answer replaces an earlier one
        table[codes[said], judged.items[is_vote][said]] = states[said]
        for name, own in zip(names, table, strict=True):
            votes[vote_title(label, name)] = pd.Categorical.from_codes(own[items], values)
            annotators[vote_title(label, name)] = label
    is_repeat = pd.Series(items).duplicated().to_numpy() & bool(len(names))
    return Joined(
        with_provenance(pd.DataFrame(labels, X.index), X),
        pd.DataFrame(votes, X.index),
        annotators,
        np.isin(items, judged.items[judged.is_active]),
        is_repeat,
    )


def _judged(labels: pd.DataFrame, table: pd.DataFrame, items: np.ndarray) -> Judged:
    kept = labels.notna().any(axis=1).to_numpy()
    by, picked = (_texts(table.get(name), len(table)) for name in (ANNOTATOR, PICKED))
    picked = np.char.lower(picked.astype(str))
    for row in np.flatnonzero(~np.isin(picked, ["", "random", "active"]))[:1]:
        problem = f"`{PICKED}` is `random` or `active`, and not `{picked[row]}`"
        raise DataError(f"{table_name(table)}, {row_name(table, row)}: {problem}.")
    return Judged(labels[kept], items[kept], by[kept], picked[kept] == "active")


def _agreed(
    X: pd.DataFrame, items: np.ndarray, cells: pd.Series, of_cells: np.ndarray
) -> np.ndarray:
    """Each row's label, where all that its item was given are the same."""
    given = pd.DataFrame({"item": of_cells, "text": _texts(cells, len(cells)), "cell": cells})
    given = given[given.text != ""].drop_duplicates(["item", "text"])
    for item in given.item[given.item.duplicated()][:1]:
        values = " and ".join(f"`{text}`" for text in given.text[given.item == item])
        place = f"{table_name(X)}, {row_name(X, int((items == item).argmax()))}"
        raise DataError(
            f"{place}: its `{cells.name}` is given as {values}. Keep one, or say who gave each in "
            f"a column `{ANNOTATOR}`."
        )
    by_item = np.full(len(X), None)
    by_item[given.item] = given.cell
    return by_item[items]


def _names(table: pd.DataFrame, keys: list[str]) -> pd.Index:
    columns = [_texts(table[name], len(table)) for name in keys]
    return pd.Index([", ".join(row) for row in zip(*columns, strict=True)], object)


def _texts(cells: pd.Series | None, rows: int) -> np.ndarray:
    return np.full(rows, "", object) if cells is None else plain_texts(cells)


def item_keys(X: pd.DataFrame, key: str | None, ignored: Sequence[str]) -> list[str]:
    """The columns that tell which item a row is of."""
    if key:
        require_columns(X, [key], "--key names")
        return [key]
    names = [name for name in X.columns if name != ANNOTATOR]
    return [name for name in names if name not in ignored] or names


def as_tables(given: Any) -> list[pd.DataFrame]:
    """From None, a data frame or a path, or a list of those."""
    every = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return [
        TableFile(location_of([x])).read() if isinstance(x, str | Path) else as_frame(x)
        for x in every
    ]
