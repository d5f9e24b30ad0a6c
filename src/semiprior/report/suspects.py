"""Columns that may hold something else than they are read as."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from semiprior.tables.distinct import holds_lists
from semiprior.tables.places import table_name

_DATE_TITLE = re.compile(r"(?i:(^|[\W_])(date|datum|fecha|timestamp|at|on)($|[\W_]))|[a-z]Date")
_TAGS = re.compile(r"(O|[BIESLU]-\S+)( (O|[BIESLU]-\S+))+")
_SERIAL_DAYS = (20_000, 60_000)  # from 1954 to 2064
_MOST_ROWS = 2000
_MOST_LABELS = 100


def suspect_columns(features: pd.DataFrame) -> Iterator[str]:
    for name, column in features.iloc[:_MOST_ROWS].items():
        if holds_lists(column) or not _DATE_TITLE.search(str(name)):
            continue
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if _are_serial_days(numbers):
            yield (
                f"{table_name(features)}: `{name}` looks like dates that a spreadsheet has saved "
                f"as numbers, such as {np.nanmax(numbers):g}. Format them as dates, so that "
                "weekdays count too."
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


def _are_serial_days(numbers: np.ndarray) -> bool:
    present = numbers[~np.isnan(numbers)]
    return len(present) > 0 and _SERIAL_DAYS[0] < present.min() <= present.max() < _SERIAL_DAYS[1]
