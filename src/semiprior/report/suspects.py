"""Columns and rows that would make a model look better than it is, or teach it nothing."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from semiprior.tables.distinct import holds_lists
from semiprior.tables.places import row_name, table_name

_ID_TITLE = re.compile(r"(?i:(^|[\W_])(id|index|key|row|no|nr)\W*$|^unnamed)|[a-z]I[dD]$")
_DATE_TITLE = re.compile(r"(?i:(^|[\W_])(date|datum|fecha|timestamp|at|on)($|[\W_]))|[a-z]Date")
_TAGS = re.compile(r"(O|[BIESLU]-\S+)( (O|[BIESLU]-\S+))+")
_SERIAL_DAYS = (20_000, 60_000)  # from 1954 to 2064
_TOTALS = ("total", "totals", "grand total", "sum")
_FEWEST_ROWS = 20
_MOST_ROWS = 2000
_MOST_LABELS = 100
_FEWEST_OTHERS = 5
_MOST_SHEET_ROWS = 50_000
_MOST_SUMS = 30


def suspect_columns(features: pd.DataFrame, labels: pd.DataFrame) -> Iterator[str]:
    """A warning for each feature that looks like an id, or that gives a label away."""
    table, step = table_name(features), -(-len(features) // _MOST_ROWS)
    is_labelled = labels.notna().any(axis=1).to_numpy()
    at = np.flatnonzero(is_labelled)
    at = at[:: max(1, -(-len(at) // _MOST_ROWS))]
    truths = {name: _codes(labels[name].iloc[at]) for name in labels.columns[:_MOST_LABELS]}
    for name, column in features.items():
        if holds_lists(column):
            continue
        if _is_id(str(name), column.iloc[:_MOST_ROWS], column.iloc[::step]):
            yield f"{table}: `{name}` looks like an id, as it numbers the rows. If so, --ignore it."
            continue
        values = column.iloc[at]
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
        if _DATE_TITLE.search(str(name)) and _are_serial_days(numbers):
            yield (
                f"{table}: `{name}` looks like dates that a spreadsheet has saved as numbers, such "
                f"as {np.nanmax(numbers):g}. Format them as dates, so that weekdays count too."
            )
        codes = _codes(values)
        given_away = [
            label for label, truth in truths.items() if _gives_away(codes, numbers, truth)
        ]
        if given_away:
            yield (
                f"{table}: `{name}` gives `{given_away[0]}` away on every labelled row. If new "
                "rows will not have it, --ignore it."
            )


def suspect_labels(labels: pd.DataFrame) -> Iterator[str]:
    """A warning for each label that holds a tag for each word, and so a class for each row."""
    for name, column in labels.iloc[:, :_MOST_LABELS].items():
        cells = column.dropna().iloc[:_MOST_ROWS].tolist()
        if 2 * sum(bool(_TAGS.fullmatch(str(cell))) for cell in cells) > len(cells):
            yield (
                f"{table_name(labels)}: `{name}` looks like a tag for each word, and each of its "
                "cells is learnt as one class. To tag words, give it as --tags."
            )


def suspect_rows(features: pd.DataFrame) -> Iterator[str]:
    """A warning if the last row adds up the others, as a spreadsheet's totals do."""
    if not _FEWEST_ROWS <= len(features) <= _MOST_SHEET_ROWS or features.empty:
        return
    sums = []
    for _, column in features.iloc[:, :_MOST_SUMS].items():
        if holds_lists(column):
            continue
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        others, last = np.nan_to_num(numbers[:-1]), numbers[-1]
        if np.isfinite(numbers).any() and abs(last) > np.abs(others).max():
            sums.append(np.isclose(others.sum(), last, rtol=1e-3))
    if 2 * sum(sums) > len(sums) or _ends_in_total(features.iloc[:, 0]):
        place = f"{table_name(features)}, {row_name(features, len(features) - 1)}"
        yield f"{place}: this looks like a row of totals. If so, delete it."


def _ends_in_total(column: pd.Series) -> bool:
    last = column.iloc[-1]
    return isinstance(last, str) and last.casefold() in _TOTALS and (column == last).sum() == 1


def _are_serial_days(numbers: np.ndarray) -> bool:
    present = numbers[~np.isnan(numbers)]
    return len(present) > 0 and _SERIAL_DAYS[0] < present.min() <= present.max() < _SERIAL_DAYS[1]


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column)[0]


def _is_id(title: str, first: pd.Series, spaced: pd.Series) -> bool:
    """Whole numbers that never repeat, and that fill their range, rise, or are called an id."""
    numbers = pd.to_numeric(first, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(numbers) < _FEWEST_ROWS or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    if not first.is_unique or not spaced.is_unique:
        return False
    is_dense, rises = np.ptp(numbers) < 2 * len(numbers), (np.diff(numbers) > 0).all()
    return bool(is_dense or rises or _ID_TITLE.search(title))


def _gives_away(codes: np.ndarray, numbers: np.ndarray, truth: np.ndarray) -> bool:
    """Whether each of the feature's values, or each stretch of its numbers, has one label."""
    filled = truth >= 0
    codes, numbers, truth = codes[filled], numbers[filled], truth[filled]
    counts = np.bincount(truth)
    if len(truth) < _FEWEST_ROWS or len(truth) - counts.max() < _FEWEST_OTHERS:
        return False
    _, first, which = np.unique(codes, return_index=True, return_inverse=True)
    if (truth != truth[first][which]).any():
        return False
    if 2 * len(first) <= len(truth):
        return True
    changes = np.count_nonzero(np.diff(truth[np.argsort(numbers)]))
    values = int(np.count_nonzero(counts))
    return not np.isnan(numbers).any() and int(changes) < values < len(truth) / 2
