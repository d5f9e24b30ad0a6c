"""The groups of `--by`: a column's values, or the periods of its dates."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from semiprior.errors import DataError, some_of
from semiprior.features.columns import feature_of
from semiprior.features.dates import DateTime
from semiprior.features.encoder import Encoder
from semiprior.features.recognition import TypeDetector
from semiprior.io.cells import number, without_point
from semiprior.io.dates import DateFormat
from semiprior.io.distinct import cell_texts
from semiprior.io.provenance import table_name
from semiprior.io.titles import natural, plain_title
from semiprior.io.wildcards import matching_columns

EMPTY = "(empty)"
# Pandas's frequency, and how a period's first day is written.
_PERIODS = {
    "day": ("D", "%Y-%m-%d"),
    "week": ("W", "%Y-%m-%d"),
    "month": ("M", "%Y-%m"),
    "quarter": ("Q", "%Y-Q{}"),
    "year": ("Y", "%Y"),
}
_MOST_DAYS, _MOST_PERIODS, _ALWAYS_GROUPS, _MOST_GROUPS = 14, 30, 100, 5000


def groups_by(table: pd.DataFrame, by: Any, encoder: Encoder) -> dict[str | None, np.ndarray]:
    """The rows' positions in each group, in order. `by` names a column, or has a cell a row."""
    if by is None:
        return {None: np.arange(len(table))}
    if isinstance(by, str):
        name, period = _column_and_period(table, by, encoder)
    elif np.shape(by) == (len(table),):
        name, period, table = "by", None, pd.Series(by).to_frame("by")
    else:
        raise DataError(f"`by` is a column's name, or has an entry for each of {len(table)} rows.")
    if (seconds := _seconds(table, name, encoder)) is not None:
        names = _periods(seconds, period)
    elif period:
        raise DataError(
            f"{table_name(table)}: `{name}` holds no dates, so it has no {period}s. Write dates as "
            "in 2024-01-31."
        )
    else:
        codes, texts = cell_texts(table[name])
        names = pd.Series(np.array([without_point(text) or EMPTY for text in texts], object)[codes])
    found: dict[Any, Any] = names.groupby(names.to_numpy()).indices
    if len(found) > np.clip(len(table) // 2, _ALWAYS_GROUPS, _MOST_GROUPS):
        raise DataError(
            f"{table_name(table)}: `{name}` makes {len(found):,} groups of {len(table):,} rows, "
            "which are too many. Name a column with fewer values, or a longer period."
        )
    return {key: found[key] for key in sorted(found, key=_order)}


def _column_and_period(table: pd.DataFrame, by: str, encoder: Encoder) -> tuple[str, str | None]:
    """From `COL`, `COL:week`, `week(COL)`, or `week` alone if one column has dates."""
    name, period, periods = by, None, "|".join(_PERIODS)
    if plain_title(by) not in map(plain_title, table.columns):
        if match := re.fullmatch(rf"(?is)(?:(.+)[:.=/ ])?({periods})(?:s|ly)?", by.strip()):
            name, period = match[1], match[2].lower()
        elif match := re.fullmatch(rf"(?is)({periods})(?:\((.+)\)|:(.+))", by.strip()):
            name, period = match[2] or match[3], match[1].lower()
        elif by.rpartition(":")[0] in table.columns:
            raise DataError(f"`{by}`: a period is one of {', '.join(_PERIODS)}.")
    names = matching_columns(table, [name], "--by") if name else _date_columns(table, encoder)
    if len(names) == 1:
        return names[0], period
    if name:
        raise DataError(f"--by takes one column, not {some_of(names)}.")
    found = f"{some_of(names)} hold" if names else "no column holds"
    raise DataError(f"{table_name(table)}: {found} dates. Name one, as in --by COL:{period}.")


def _date_columns(table: pd.DataFrame, encoder: Encoder) -> list[str]:
    found = []
    for name in table.columns:
        with suppress(DataError), warnings.catch_warnings(action="ignore"):
            found += [name] * (_seconds(table, name, encoder) is not None)
    return found


def _seconds(table: pd.DataFrame, name: str, encoder: Encoder) -> np.ndarray | None:
    """A column's dates, read as the model reads them if it does."""
    feature = next((each for each in encoder.features or [] if each.name == name), None)
    if not isinstance(feature, DateTime):
        spelling = TypeDetector(table).spelling(name)
        feature = feature_of(table, name, spelling) if isinstance(spelling, DateFormat) else None
    if isinstance(feature, DateTime) and feature.calendar.has_date:
        return feature.values(table)
    return None


def _periods(seconds: np.ndarray, period: str | None) -> pd.Series:
    """Each row's period by its first day. By default it is the shortest that makes few."""
    codes, days = pd.factorize(np.floor(seconds / 86_400))
    dates = pd.DatetimeIndex(days.astype(np.int64).astype("datetime64[D]"))
    for each in [period] if period else _PERIODS:
        frequency, pattern = _PERIODS[each]
        periods = dates.to_period(frequency)
        if periods.nunique() <= (_MOST_DAYS if each == "day" else _MOST_PERIODS):
            break
    names = [x.asfreq("D", "start").strftime(pattern).format(x.quarter) for x in periods]
    return pd.Series(np.array([*names, EMPTY], object)[codes])


def _order(name: str) -> tuple:
    value = number(name)
    return name == EMPTY, value is None, value or 0, natural(name)
