"""The rules' inputs in the graph, as `logic/core/encoding.py` reads them."""

from collections.abc import Sequence

import numpy as np

from semiprior.errors import SemipriorError
from semiprior.export.media import VectorInputs
from semiprior.export.strings import cell_input, looked_up
from semiprior.features.columns import Feature
from semiprior.features.numbers import Number
from semiprior.io import cells
from semiprior.logic.core.columns import UNKNOWN, Column, Cut, TextTest
from semiprior.logic.core.encoding import NO_SUCH_VALUE
from semiprior.onnx_graph import DOUBLE, INT64, Node, OnnxGraph


class InputStates:
    """Adds each input of the rules to the graph once, when it is first asked for.

    Attributes:
        states: The position of each row's cell among the column's values, shaped (rows,). It may
            be `UNKNOWN` or `NO_SUCH_VALUE`.
    """

    def __init__(self, media: VectorInputs, features: Sequence[Feature]) -> None:
        self._g, self._media = media.g, media
        self._numbers = {each.name for each in features if isinstance(each, Number)}
        self.states: dict[Column, Node] = {}

    def __call__(self, column: Column) -> Node:
        if column not in self.states:
            self.states[column] = self._state(column)
        return self.states[column]

    def _state(self, column: Column) -> Node:
        g = self._g
        if column.test:
            return self._test_state(column.name, column.test)
        if column.cuts is None and column.name not in self._numbers:
            positions = _positions(column) | {"": UNKNOWN}
            return looked_up(g, cell_input(g, column.name), positions, NO_SUCH_VALUE)
        numbers = g.input(column.name, DOUBLE)
        if column.cuts is None:
            state = _listed_number(g, column, numbers)
        else:
            state = _interval(g, column.cuts, numbers)
        return g("Where", g("IsNaN", numbers), UNKNOWN, state)

    def _test_state(self, name: str, test: TextTest) -> Node:
        g, texts = self._g, self._media.text(test.source, folds=test.folds)
        passes = g("RegexFullMatch", texts, pattern=_as_full_match(name, test))
        is_empty = g("Equal", texts, np.array("", object))
        return g("Where", is_empty, UNKNOWN, g("Cast", passes, to=INT64))


def _as_full_match(name: str, test: TextTest) -> str:
    pattern = rf"\C*(?i:{test.pattern})\C*"
    try:
        TextTest(test.source, pattern).passes([""])
    except ValueError:
        raise SemipriorError(
            rf"the test `{name}` cannot be exported, since RE2 cannot read its pattern inside "
            r"brackets. If it has a \Q, end that with \E."
        ) from None
    return pattern


def _positions(column: Column) -> dict[str, int]:
    """By the usual ways to write each value."""
    texts = [*map(str, column.values), *(word for pair in cells.SPELLINGS for word in pair)]
    cases = [case for each in texts for case in (each.lower(), each.upper(), each.title(), each)]
    return {text: at for text in cases if (at := column.position(text)) is not None}


def _listed_number(g: OnnxGraph, column: Column, numbers: Node) -> Node:
    state = g.constant(NO_SUCH_VALUE)
    for text, at in _positions(column).items():
        if (number := cells.number(text)) is not None:
            state = g("Where", g("Equal", numbers, number), at, state)
    return state


def _interval(g: OnnxGraph, cuts: Sequence[Cut], numbers: Node) -> Node:
    state = g.constant(0)
    for cut in cuts:
        passed = g("Greater" if cut.above else "GreaterOrEqual", numbers, float(cut.at))
        state = g("Add", state, g("Cast", passed, to=INT64))
    return state
