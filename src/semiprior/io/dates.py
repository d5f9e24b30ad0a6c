"""Parsing dates and times of day, as seconds since 1970 or since midnight."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd

from semiprior.errors import DataError, TableWarning
from semiprior.io.cells import with_ascii_digits
from semiprior.io.distinct import DistinctCells, Mask, Numbers, Readings
from semiprior.io.hashing import Stored
from semiprior.io.numerals import with_gaps
from semiprior.io.provenance import table_name

# Time zones, in hours ahead of UTC.
# The American ones are those of RFC 5322. IST stands for three zones, so it is not here.
_HOURS = {
    **{"HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6},
    **{"CST": -6, "CDT": -5, "EST": -5, "EDT": -4, "BRT": -3, "WET": 0, "WEST": 1, "BST": 1},
    **{"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8},
    **{"JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12},
    "NZDT": 13,
}
_MINUTES_AHEAD = {name: round(60 * hours) for name, hours in _HOURS.items()}
ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}

_IN_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y")
_MONTH = re.compile(r"((?:19|20)[0-9]{2})[-/]([01][0-9])|([01]?[0-9])[-/]((?:19|20)[0-9]{2})")
_COMPACT = re.compile(r"((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])")
_CLOCK = re.compile(
    r"(?:T|(?<![0-9:]))([0-9]{1,3}):([0-5][0-9])(?::([0-6][0-9](?:[.,][0-9]+)?))?"
    r"(?i:\s?([ap])\.?m\.?)?\s?(Z|UTC|GMT)?\s?(?:([+-])([01][0-9]):?([0-5][0-9])?)?"
    r"(?:\s?([A-Z]{1,3}T)$)?"
)
_DOTTED_CLOCK = re.compile(r"([01]?[0-9]|2[0-3])\.([0-5][0-9])\.([0-5][0-9])")
_DOTS_AFTER_A_DATE = re.compile(
    r"^(.*[0-9]{4}.*?[\sT]|[0-9./-]{6,}\s)([0-2]?[0-9])\.([0-5][0-9])(?:\.([0-5][0-9]))?(?![0-9])"
)
_SERIAL = re.compile(r"[2-7][0-9]{4}(?:\.[0-9]+)?")  # from 1954 to 2119
_LEAST_WRITTEN = 0.1
_SERIAL_OF_1970, _DAY = 25_569, 86_400
_FEWEST_GAPS, _MORE_REGULAR, _MOSTLY_USUAL = 10, 4, 0.85
_FILLERS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|[年月日]")
_MONTHS = "january february march april may june july august september october november december"
_LONGEST = 50
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class ParsedTimes:
    """A column's distinct cells parsed in each order, and which have a date and a zone."""

    cells: DistinctCells
    readings: Readings
    have_date: Mask
    have_zone: Mask

    @classmethod
    def of(cls, cells: DistinctCells, known: "DateFormat | None" = None) -> "ParsedTimes":
        """Parse the cells. Some can be read only by the others, or by the `known` format."""
        texts, reads_zones = [*map(with_ascii_digits, cells.texts)], not known or known.reads_zones
        stamps = np.array([_stamp(text, reads_zones) for text in texts])
        are_read = ~np.isnan(stamps[:, : len(ORDERS)]).all(axis=1)
        dotted = np.array([_DOTTED_CLOCK.fullmatch(text) is not None for text in texts])
        are_times = (dotted & ~are_read).any() and not (
            are_read & ~dotted & (stamps[:, -2] > 0)
        ).any()
        if not known.has_date if known else are_times:
            for at in np.flatnonzero(dotted):
                stamps[at] = _stamp(texts[at].replace(".", ":"), reads_zones)
        serials = np.flatnonzero([_SERIAL.fullmatch(text) is not None for text in texts])
        written = (are_read & (stamps[:, -2] > 0)).sum()
        if known.has_date if known else written >= max(1, _LEAST_WRITTEN * len(serials)):
            for at in serials:
                stamps[at] = *[(float(texts[at]) - _SERIAL_OF_1970) * _DAY] * len(ORDERS), 1, 0
        *seconds, have_date, have_zone = stamps.T
        readings = Readings(dict(zip(ORDERS, seconds, strict=True)))
        return cls(cells, readings, have_date > 0, have_zone > 0)

    def check_zones(self) -> None:
        names = [(each := _CLOCK.search(text)) and each[9] for text in self.cells.texts]
        are_odd = np.array([bool(name) and name not in _MINUTES_AHEAD for name in names])
        if self.cells.present(are_odd := are_odd & self.readings.are_read & ~self.have_zone):
            place, text = self.cells.first(are_odd)
            raise DataError(
                f"{place}: the time zone of `{text}` in `{self.cells.name}` is unknown, or may be "
                "several. Write its offset, as in +05:30."
            )

    @property
    def orders(self) -> list[str]:
        """The orders of day, month and year that suit the column.

        A short year is taken to come last, unless the days would then vary less than the years.
        """
        possible = self.readings.possible
        if "year-first" not in possible or len(possible) == 1:
            return possible
        fields = [re.findall("[0-9]+", t) for t in self.cells.present(self.readings.are_doubtful)]
        is_likely = len({each[0] for each in fields}) < len({each[2] for each in fields})
        return possible if is_likely else possible[:-1]

    @property
    def regular_order(self) -> str | None:
        """The one order in which the dates are evenly spread, as the firsts of months are."""
        present = self.readings.are_read & (self.cells.counts > 0)
        days = {order: self.readings.under(order)[present] // _DAY for order in self.orders}
        gaps = {order: np.diff(np.unique(each)) for order, each in days.items()}
        if len(gaps) < 2 or min(map(len, gaps.values())) < _FEWEST_GAPS:
            return None
        unevenness = {order: each.max() / np.median(each) for order, each in gaps.items()}
        best, second, *_ = sorted(unevenness, key=unevenness.__getitem__)
        are_usual = np.isclose(gaps[best], np.median(gaps[best]), rtol=0.11)  # as months differ
        is_clear = unevenness[second] >= _MORE_REGULAR * unevenness[best]
        return best if is_clear and are_usual.mean() >= _MOSTLY_USUAL else None


@dataclass(frozen=True)
class DateFormat:
    """The format of a column of dates or times. A time with a zone is read in UTC.

    Attributes:
        order: Of a date like `10/01/2024`, if the column had any.
        gaps: Further words that stand for no date.
        reads_zones: Whether a zone such as `EST` is read, or else dropped.
    """

    order: str = ""
    has_date: bool = True
    has_zone: bool = False
    gaps: Sequence[Stored] = ()
    reads_zones: bool = True

    def read(self, frame: pd.DataFrame, name: str) -> Numbers:
        """Each row's seconds: NaN for a gap, and infinity for a cell that cannot be parsed."""
        if typed := typed_seconds(frame[name]):
            seconds, found = typed
            self._compare_zones(found.has_zone, frame, name)
            return seconds if found.has_date == self.has_date else seconds + np.inf
        stamps = ParsedTimes.of(cells := DistinctCells.of(frame, name), self)
        if self.reads_zones:
            stamps.check_zones()
        suits = stamps.readings.are_read & (stamps.have_date == self.has_date)
        if cells.present(suits):
            self._compare_zones(bool(stamps.have_zone.any()), frame, name)
        seconds = np.where(suits, stamps.readings.under(self._order(stamps)), np.inf)
        return with_gaps(seconds, cells, self.gaps)

    def _order(self, stamps: ParsedTimes) -> str:
        cells, doubtful = stamps.cells, stamps.readings.are_doubtful
        if not cells.present(doubtful) or self.order in stamps.readings.possible:
            return self.order
        if not self.order and len(stamps.orders) == 1:
            return stamps.orders[0]
        place, text = cells.first(doubtful)
        reason = "nothing says which is meant"
        if self.order:
            reason = f"other dates are not {self.order}, as those in training were"
        raise DataError(
            f"{place}: `{text}` in `{cells.name}` can be read in several ways, and {reason}. Write "
            "the dates as in 2024-01-31."
        )

    def _compare_zones(self, has_zone: bool, frame: pd.DataFrame, name: str) -> None:
        if has_zone != self.has_zone:
            now, then = ("a", "none") if has_zone else ("no", "one")
            problem = f"`{name}` has {now} time zone, and had {then} in training"
            message = f"{table_name(frame)}: {problem}. A time without one is taken as UTC."
            warnings.warn(TableWarning(message), stacklevel=1)


def typed_seconds(column: pd.Series) -> tuple[Numbers, DateFormat] | None:
    """The seconds and the format of a column with a temporal dtype, or else None."""
    if isinstance(column.dtype, pd.ArrowDtype) or column.dtype.kind not in "mM":
        return None
    has_zone = isinstance(column.dtype, pd.DatetimeTZDtype)
    times = (column.dt.tz_convert(None) if has_zone else column).to_numpy()
    seconds = (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")
    return seconds, DateFormat(has_date=column.dtype.kind == "M", has_zone=has_zone)


def _stamp(text: str, reads_zones: bool) -> tuple[float, ...]:
    """The seconds in each order, and whether there is a date and a zone."""
    nothing = (*[np.nan] * len(ORDERS), 0, 0)
    if not 0 < len(text) <= _LONGEST:
        return nothing
    if ":" not in text and (dots := _DOTS_AFTER_A_DATE.match(text)):
        text = f"{dots[1]}{dots[2]}:{dots[3]}:{dots[4] or '00'}{text[dots.end() :]}"
    if not (clock := _CLOCK.search(text)):
        return (*_midnights(text), 1, 0)
    hour, minute, second, half, utc, sign, zone_hours, zone_minutes, zone = clock.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half in "pP")
    ahead = (60 * int(zone_hours) + int(zone_minutes)) * (-1 if sign == "-" else 1)
    has_offset = utc != "0" or sign != "0"
    is_named = reads_zones and not has_offset and zone in _MINUTES_AHEAD
    ahead = _MINUTES_AHEAD[zone] if is_named else ahead
    seconds = 3600 * hours + 60 * (int(minute) - ahead) + float(second.replace(",", "."))
    date = f"{text[: clock.start()]} {text[clock.end() :]}".strip()
    if date in ("", "-", "−"):  # 08:00-17:00 is a span
        seconds = -seconds if date else seconds % _DAY if is_named else seconds
        return (*[seconds] * len(ORDERS), 0, is_named) if sign == "0" else nothing
    return (*(day + seconds for day in _midnights(date)), 1, has_offset or is_named)


@lru_cache(maxsize=100_000)
def _midnights(text: str) -> tuple[float, ...]:
    if month := _MONTH.fullmatch(text):
        text = f"{month[1] or month[4]}-{month[2] or month[3]}-1"
    elif compact := _COMPACT.fullmatch(text):
        text = "-".join(compact.groups())
    tokens = re.findall(r"[0-9]+|[^\W\d_]+|[^\s,./-]", text.casefold())
    tokens = [_short(token) for token in tokens if not _FILLERS.fullmatch(token)]
    if not 2 <= len(tokens) <= 3 or not all(t.isdigit() or t in _MONTHS for t in tokens):
        return (np.nan,) * len(ORDERS)
    spelt = " ".join(tokens)
    if not np.isnan(seconds := _parsed(spelt, _IN_ANY_ORDER)):
        return (seconds,) * len(ORDERS)
    # Nobody writes the month first between points.
    orders = ORDERS | ({"month-first": ()} if text.count(".") > 1 else {})
    return tuple(_parsed(spelt, formats) for formats in orders.values())


def _short(token: str) -> str:
    is_month = len(token) >= 3 and any(month.startswith(token) for month in _MONTHS.split())
    return token[:3] if is_month else token


def _parsed(text: str, formats: Sequence[str]) -> float:
    for each in formats:
        with suppress(ValueError):
            return (datetime.strptime(text, each) - _EPOCH).total_seconds()
    return np.nan
