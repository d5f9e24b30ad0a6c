"""The held-out score of each period, where folds go forward in time."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from semiprior.decisions.goals import WORDINGS
from semiprior.selection.nested import FEWEST_SCORED, Graded

_MOST_PERIODS = 12
_CALENDAR = {"D": "%Y-%m-%d", "W": "week to %Y-%m-%d", "M": "%Y-%m", "Q": "%Y Q%q", "Y": "%Y"}
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Period:
    """`score` is None where the rows are too few, or the metric is not defined on them."""

    name: str
    rows: int
    score: float | None
    error: float


def periods_of(graded: Graded) -> list[Period]:
    """Empty without times, or if the rows fill only one period."""
    evaluation, design = graded.evaluation, graded.evaluation.data.design
    if design.times is None:
        return []
    times = design.times[evaluation.rows].numpy()
    most = min(_MOST_PERIODS, max(2, len(times) // FEWEST_SCORED))
    names = (_of_calendar(times, most) if design.has_dates else None) or of_even_sizes(
        times, most, are_dates=design.has_dates
    )
    answers, wording, found = (
        evaluation.answers(graded.outputs),
        WORDINGS[evaluation.metric.name],
        [],
    )
    for name in dict.fromkeys(names[at] for at in times.argsort()):
        among = torch.tensor([each == name for each in names])
        measured, rows = evaluation.score(answers, among), int(among.sum())
        is_known = rows >= _FEWEST_ROWS and not math.isnan(measured.value)
        score = wording.signed(measured.value) if is_known else None
        found.append(Period(name, rows, score, measured.error))
    return found if len(found) > 1 else []


def _of_calendar(seconds: np.ndarray, most: int) -> list[str] | None:
    """Each row's day, week, month, quarter or year: the finest of which there are few enough."""
    dates = pd.to_datetime(seconds.astype("int64"), unit="s", errors="coerce")
    for unit, spelling in _CALENDAR.items() if not dates.hasnans else ():
        if 1 < (periods := dates.to_period(unit)).nunique() <= most:
            return [*periods.strftime(spelling)]
    return None


def of_even_sizes(times: np.ndarray, most: int, *, are_dates: bool = False) -> list[str]:
    """For each row, the first and the last time of its quantile."""
    edges = np.quantile(times, np.arange(1, most) / most, method="lower")
    is_few = len(np.unique(times)) <= most
    by_part = pd.Series(times).groupby(times if is_few else np.searchsorted(edges, times))

    def spelt(time: float) -> str:
        return str(np.datetime64(int(time), "s")).replace("T", " ") if are_dates else f"{time:.10g}"

    ends = zip(by_part.transform("min"), by_part.transform("max"), strict=True)
    return [" to ".join(dict.fromkeys(map(spelt, pair))) for pair in ends]
