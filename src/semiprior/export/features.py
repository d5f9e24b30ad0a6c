"""A table's columns as the graph's inputs, encoded as `features/` does."""

import numpy as np

from semiprior.errors import SemipriorError
from semiprior.export.dates import moment_parts
from semiprior.export.graph import DOUBLE, FLOAT, INT64, STRING, Node, OnnxGraph
from semiprior.export.strings import (
    cell_input,
    looked_up,
    term_positions,
    value_positions,
)
from semiprior.features.categories import CATEGORY_SIZE, Category
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.numbers import MOST_DEVIATIONS, Number
from semiprior.features.words import MOST_IN_A_ROW, Bag
from semiprior.io import cells
from semiprior.io.hashing import Positions
from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.encoding import NO_SUCH_VALUE


def encoded(g: OnnxGraph, features: list[Feature]) -> Node:
    parts = [part for feature in features if feature.width for part in _parts(g, feature)]
    # Training saw features rounded to float32.
    return g("Cast", g("Cast", g("Concat", *parts, axis=1), to=FLOAT), to=DOUBLE)


def term_numbers(g: OnnxGraph, encoder: Encoder, *, reads_words: bool) -> Node:
    """As the encoder numbers them: each row's levels, and then its distinct terms."""
    parts = []
    *firsts, first = encoder.firsts
    for levels, start in zip(encoder.levels, firsts, strict=True):
        numbers = value_positions(g, cell_input(g, levels.name), Positions(levels.terms, start), 0)
        parts.append(g("Unsqueeze", numbers, [1]))
    for vocabulary in encoder.vocabularies if reads_words else ():
        given = g.input(f"{vocabulary.name} terms", STRING, None)
        numbers = term_positions(g, given, Positions(vocabulary.terms, first))
        most = g("Min", g("Shape", numbers, start=1), [MOST_IN_A_ROW])
        parts.append(g("TopK", numbers, most, outputs=2)[0])
        first += len(vocabulary.terms)
    return g("Concat", *parts, axis=1) if parts else ""


def input_state(g: OnnxGraph, column: Column, feature: Feature) -> Node:
    """The position of a rule's input among its values, shaped (rows,); −1 if it is empty."""
    if isinstance(feature, Number) or column.cuts is not None:
        numbers = g.input(column.name, DOUBLE)
        state = _number_state(g, column, numbers)
        return g("Where", g("IsNaN", numbers), UNKNOWN, state)
    texts = [*map(str, column.values), *(word for pair in cells.SPELLINGS for word in pair)]
    cases = [case for each in texts for case in (each.lower(), each.upper(), each.title(), each)]
    valid = {text: at for text in cases if (at := column.position(text)) is not None}
    return looked_up(g, cell_input(g, column.name), valid | {"": UNKNOWN}, NO_SUCH_VALUE)


def _number_state(g: OnnxGraph, column: Column, numbers: Node) -> Node:
    if column.cuts is not None:
        state = g("Cast", g("Less", numbers, -np.inf), to=INT64)
        for cut in column.cuts:
            passed = g("Greater" if cut.above else "GreaterOrEqual", numbers, float(cut.at))
            state = g("Add", state, g("Cast", passed, to=INT64))
        return state
    is_yes, is_no = (g("Equal", numbers, value) for value in (1.0, 0.0))
    return g("Where", is_yes, 1, g("Where", is_no, 0, NO_SUCH_VALUE))


def _parts(g: OnnxGraph, feature: Feature) -> list[Node]:
    if isinstance(feature, Category):
        codes = value_positions(g, cell_input(g, feature.name), Positions(feature.values), -1)
        matches = g("Equal", g("Unsqueeze", codes, [1]), np.arange(feature.width))
        return [g("Mul", g("Cast", matches, to=DOUBLE), CATEGORY_SIZE)]
    if isinstance(feature, DateTime):
        return moment_parts(g, feature)
    if isinstance(feature, Bag):
        raise SemipriorError(
            f"`{feature.name}` was read without a pretrained model, and such a model cannot be "
            "exported. Fit it again without --text-model none."
        )
    if isinstance(feature, Embedded):
        vectors = g("Cast", g.input(feature.name, FLOAT, feature.width), to=DOUBLE)
        unit = g("Div", vectors, g("Sqrt", g("ReduceSumSquare", vectors, [1])))
        standard = g("Div", g("Sub", unit, feature.mean), float(feature.scale))
        return [g("Where", g("IsNaN", standard), 0.0, standard)]
    assert isinstance(feature, Number)
    numbers = g("Unsqueeze", g.input(feature.name, DOUBLE), [1])
    is_gap = g("IsNaN", numbers)
    standard = g("Div", g("Sub", numbers, feature.mean), feature.scale)
    clipped = g("Where", is_gap, 0.0, g("Clip", standard, -MOST_DEVIATIONS, MOST_DEVIATIONS))
    return [clipped, g("Cast", is_gap, to=DOUBLE)] if feature.marks_gaps else [clipped]
