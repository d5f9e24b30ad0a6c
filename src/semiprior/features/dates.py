"""Dates and times as features: a linear trend, and cyclical encodings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.features.numbers import mean_and_scale, refusing_strays
from semiprior.io.dates import DateFormat
from semiprior.io.distinct import Numbers

# Stored models rely on these, so they are part of the model file's format.
DAY = 86_400.0
DAYS_IN = {"year": 365.2425, "week": 7.0}
FIRST_WEEKDAY, SATURDAY = 3, 5  # 1970 began on a Thursday, and Monday is 0
MID_MONTH, MONTH_SCALE = 16.0, 9.0
WEEKEND_SIZE = 2.0

_WIDTHS = {"year": 2, "month": 1, "week": 3, "day": 2}
_FEWEST_DAYS = {"year": 300, "month": 45, "week": 7}
# A stand-in such as 9999-12-31 must not squash the real dates together.
_MOST_SPREADS = 10


@dataclass(frozen=True)
class DateTime:
    """A trend and cyclical features. The trend is clipped to the range of training.

    Attributes:
        cycles: Those that the training rows go round, and differ in.
    """

    name: str
    calendar: DateFormat
    first: float
    last: float
    mean: float
    scale: float
    cycles: list[str]
    marks_gaps: bool

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str, calendar: DateFormat) -> "DateTime | None":
        """Fit to a column, or give None if it is empty."""
        seconds = cls(name, calendar, 0, 0, 0, 1, [], False).values(frame)
        present = seconds[~np.isnan(seconds)]
        if not len(present):
            return None
        low, middle, high = np.quantile(np.unique(present), [0.1, 0.5, 0.9], method="nearest")
        usual = present[np.abs(present - middle) <= _MOST_SPREADS * (high - low)]
        first, last = float(usual.min()), float(usual.max())
        spread = mean_and_scale(present.clip(first, last) - first)
        cycles = _cycles(usual, calendar.has_date)
        has_gaps = len(present) < len(seconds)
        return cls(name, calendar, first, last, first + spread[0], spread[1], cycles, has_gaps)

    @property
    def width(self) -> int:
        return 1 + sum(_WIDTHS[cycle] for cycle in self.cycles) + self.marks_gaps

    def values(self, frame: pd.DataFrame) -> Numbers:
        kind, example = ("dates", "2024-01-31") if self.calendar.has_date else ("times", "17:30")
        seconds = self.calendar.read(frame, self.name)
        return refusing_strays(seconds, frame, self.name, kind, f"Write it as in {example}")

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        self.encode_values(self.values(frame)[rows], out)

    def encode_values(self, seconds: Numbers, out: NDArray[np.float32]) -> None:
        is_gap = np.isnan(seconds)
        known = np.where(is_gap, self.mean, seconds)
        parts = [(known.clip(self.first, self.last) - self.mean) / self.scale]
        parts += [part for cycle in self.cycles for part in _in_cycle(known, cycle)]
        out[:] = np.column_stack([*(part * ~is_gap for part in parts), *[is_gap] * self.marks_gaps])

    def __str__(self) -> str:
        if not self.calendar.has_date:
            return "times"
        kind = "dates and times" if "day" in self.cycles else "dates"
        order = f", {self.calendar.order}" if self.calendar.order else ""
        return kind + order + ", in UTC" * self.calendar.has_zone


def day_of_month(days: np.ndarray) -> Numbers:
    dates = days.astype(np.int64).astype("datetime64[D]")
    return (dates - dates.astype("datetime64[M]")).astype(float) + 1


def _in_cycle(seconds: Numbers, cycle: str) -> list[Numbers]:
    days = np.floor(seconds / DAY)
    if cycle == "month":
        return [(day_of_month(days) - MID_MONTH) / MONTH_SCALE]
    turns = seconds / DAY - days if cycle == "day" else days / DAYS_IN[cycle]
    circle = [np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)]
    is_weekend = (days + FIRST_WEEKDAY) % 7 >= SATURDAY
    return [*circle, WEEKEND_SIZE * is_weekend] if cycle == "week" else circle


def _cycles(seconds: Numbers, has_date: bool) -> list[str]:
    days = np.floor(seconds / DAY)
    if not has_date:  # a longer time is a duration
        return ["day"] if not days.any() else []
    # The first or last days of months are spread over the week, but that means nothing.
    is_monthly = np.ptp(day_of_month(days)) == 0 or (day_of_month(days + 1) == 1).all()
    differs = {
        "year": np.ptp(days % DAYS_IN["year"] // 30) > 0,
        "month": not is_monthly,
        "week": not is_monthly and np.ptp(days % 7) > 0,
    }
    cycles = [
        name for name, least in _FEWEST_DAYS.items() if differs[name] and np.ptp(days) >= least
    ]
    return [*cycles, "day"] if np.ptp(seconds % DAY) else cycles
