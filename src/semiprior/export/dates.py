"""Dates and times in the graph, encoded as `features/dates.py` does."""

import math

import numpy as np

from semiprior.export.graph import DOUBLE, INT64, Node, OnnxGraph
from semiprior.features import dates
from semiprior.features.dates import DAY, DateTime

# The calendar repeats after 400 years.
_DAYS_IN_ERA = 146_097


def moment_parts(g: OnnxGraph, feature: DateTime) -> list[Node]:
    given = g("Unsqueeze", g.input(feature.name, DOUBLE), [1])
    is_gap = g("IsNaN", given)
    seconds = g("Where", is_gap, float(feature.mean), given)
    within = g("Clip", seconds, float(feature.first), float(feature.last))
    parts = [g("Div", g("Sub", within, float(feature.mean)), float(feature.scale))]
    parts += [part for cycle in feature.cycles for part in _in_cycle(g, seconds, cycle)]
    parts = [g("Where", is_gap, 0.0, part) for part in parts]
    return [*parts, g("Cast", is_gap, to=DOUBLE)] if feature.marks_gaps else parts


def _in_cycle(g: OnnxGraph, seconds: Node, cycle: str) -> list[Node]:
    exact_days = g("Div", seconds, DAY)
    days = g("Floor", exact_days)
    whole_days = g("Cast", days, to=INT64)
    if cycle == "month":
        by_day = dates.day_of_month(np.arange(_DAYS_IN_ERA)).astype(np.uint8)
        day = g("Cast", g("Gather", by_day, g("Mod", whole_days, _DAYS_IN_ERA)), to=DOUBLE)
        return [g("Div", g("Sub", day, dates.MID_MONTH), dates.MONTH_SCALE)]
    turns = g("Sub", exact_days, days) if cycle == "day" else g("Div", days, dates.DAYS_IN[cycle])
    angle = g("Mul", turns, 2 * math.pi)
    # onnxruntime has had a Sin of doubles for longer than a Cos.
    circle = [g("Sin", angle), g("Sin", g("Add", angle, math.pi / 2))]
    if cycle != "week":
        return circle
    weekday = g("Mod", g("Add", whole_days, dates.FIRST_WEEKDAY), 7)
    is_weekend = g("Cast", g("GreaterOrEqual", weekday, dates.SATURDAY), to=DOUBLE)
    return [*circle, g("Mul", is_weekend, dates.WEEKEND_SIZE)]
