"""A table's columns as the graph's inputs, encoded as `features/` does."""

import math

import numpy as np

from semiprior.export.media import VectorInputs
from semiprior.export.strings import cell_input, term_positions, value_positions
from semiprior.features import dates
from semiprior.features.categories import CATEGORY_SIZE, Category
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.numbers import MOST_DEVIATIONS, Number
from semiprior.features.words import MOST_IN_A_ROW, Bag
from semiprior.io.hashing import Positions
from semiprior.onnx_graph import DOUBLE, FLOAT, INT64, Node, OnnxGraph

_DAYS_IN_ERA = 146_097  # the calendar repeats after 400 years


def encoded(media: VectorInputs, features: list[Feature]) -> Node:
    g, parts = media.g, [x for feature in features if feature.width for x in _parts(media, feature)]
    # Training saw features rounded to float32.
    return g("Cast", g("Cast", g("Concat", *parts, axis=1), to=FLOAT), to=DOUBLE)


def term_numbers(media: VectorInputs, encoder: Encoder, *, reads_words: bool) -> Node:
    """The numbers of each row's levels, and then of its distinct terms, as in the encoder."""
    g, parts = media.g, []
    *firsts, first = encoder.firsts
    for levels, start in zip(encoder.levels, firsts, strict=True):
        numbers = value_positions(g, cell_input(g, levels.name), Positions(levels.terms, start), 0)
        parts.append(g("Unsqueeze", numbers, [1]))
    for vocabulary in encoder.vocabularies if reads_words else ():
        numbers = term_positions(g, media.terms(vocabulary), Positions(vocabulary.terms, first))
        parts.append(g("Slice", numbers, [0], [MOST_IN_A_ROW], [1]))
        first += len(vocabulary.terms)
    return g("Concat", *parts, axis=1) if parts else ""


def _parts(media: VectorInputs, feature: Feature) -> list[Node]:
    g = media.g
    if isinstance(feature, Category):
        codes = value_positions(g, cell_input(g, feature.name), Positions(feature.values), -1)
        matches = g("Equal", g("Unsqueeze", codes, [1]), np.arange(feature.width))
        return [g("Mul", g("Cast", matches, to=DOUBLE), CATEGORY_SIZE)]
    if isinstance(feature, DateTime):
        return _date_parts(g, feature)
    if isinstance(feature, Bag):
        return [_bag(g, feature, media.terms(feature))]
    if isinstance(feature, Embedded):
        vectors = media.vectors(feature)
        unit = g("Div", vectors, g("Sqrt", g("ReduceSumSquare", vectors, [1])))
        standard = g("Div", g("Sub", unit, feature.mean), np.array(feature.scale, float))
        return [g("Where", g("IsNaN", standard), 0.0, standard)]
    assert isinstance(feature, Number)
    numbers = g("Unsqueeze", g.input(feature.name, DOUBLE), [1])
    is_gap = g("IsNaN", numbers)
    standard = g("Div", g("Sub", numbers, feature.mean), feature.scale)
    clipped = g("Where", is_gap, 0.0, g("Clip", standard, -MOST_DEVIATIONS, MOST_DEVIATIONS))
    return [clipped, g("Cast", is_gap, to=DOUBLE)] if feature.marks_gaps else [clipped]


def _bag(g: OnnxGraph, bag: Bag, terms: Node) -> Node:
    places = term_positions(g, terms, Positions(bag.words, 1))
    zeros = g("Expand", 0.0, g("Concat", g("Shape", places, end=1), [1 + bag.width], axis=0))
    weights = g("Gather", [0.0, *bag.weights], places)
    vectors = g(
        "Slice", g("ScatterElements", zeros, places, weights, axis=1), [1], [1 + bag.width], [1]
    )
    unit = g("Div", vectors, g("Max", g("Sqrt", g("ReduceSumSquare", vectors, [1])), 1.0))
    return g("Div", g("Sub", unit, bag.mean), float(bag.scale))


def _date_parts(g: OnnxGraph, feature: DateTime) -> list[Node]:
    given = g("Unsqueeze", g.input(feature.name, DOUBLE), [1])
    is_gap = g("IsNaN", given)
    seconds = g("Where", is_gap, float(feature.mean), given)
    within = g("Clip", seconds, float(feature.first), float(feature.last))
    parts = [g("Div", g("Sub", within, float(feature.mean)), float(feature.scale))]
    parts += [part for cycle in feature.cycles for part in _in_cycle(g, seconds, cycle)]
    parts = [g("Where", is_gap, 0.0, part) for part in parts]
    return [*parts, g("Cast", is_gap, to=DOUBLE)] if feature.marks_gaps else parts


def _in_cycle(g: OnnxGraph, seconds: Node, cycle: str) -> list[Node]:
    exact_days = g("Div", seconds, dates.DAY)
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
