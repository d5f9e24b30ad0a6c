"""Migration of the record that `suggest` once left beside a table: the rows that it had chosen."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from semiprior.errors import DataError
from semiprior.io.cells import number, text_of
from semiprior.io.locations import SUGGESTED, Location
from semiprior.io.titles import with_titles

# A random sample also holds some of the rows, by chance.
_LEAST_TAKEN = 0.3


def recalled(table: Location, frame: pd.DataFrame, has_label: np.ndarray) -> np.ndarray:
    """For each row, whether it was suggested and has since been labelled."""
    found, labelled = np.zeros(len(frame), bool), np.flatnonzero(has_label)
    for each in _rounds(table):
        with suppress(KeyError):  # of another table in the folder
            rows = with_titles(frame, each["columns"])[each["columns"]].iloc[labelled]
            digests, wanted = _digests(rows), set(each["rows"])
            least = _LEAST_TAKEN + (1 - _LEAST_TAKEN) * max(len(labelled) - len(wanted), 0) / len(
                frame
            )
            if len(wanted.intersection(digests)) >= least * len(wanted):
                found[labelled[np.isin(digests, [*wanted])]] = True
    return found


def _rounds(table: Location) -> list[dict]:
    if not isinstance(table, Path) or not (path := table.parent / SUGGESTED).is_file():
        return []
    try:
        return [
            {key: list(each[key]) for key in ("columns", "rows")}
            for each in json.loads(path.read_bytes())["rounds"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"{path}: this is not what `suggest` wrote. Restore it, or delete it."
        ) from error


def _digests(rows: pd.DataFrame) -> list[str]:
    def spelt(cell: object) -> str:
        text = "" if pd.isna(cell) is True else text_of(cell)
        return text.casefold() if (value := number(text)) is None else f"{value:.5g}"

    lines = ("\0".join(map(spelt, row)) for row in rows.astype(object).to_numpy())
    return [hashlib.sha256(line.encode()).hexdigest()[:16] for line in lines]
