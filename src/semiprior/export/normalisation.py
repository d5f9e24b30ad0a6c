"""Unicode normalisation (UAX #15) and case folding in the graph. ONNX has neither operator."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Literal

import numpy as np

from semiprior.export.strings import looked_up, tokens
from semiprior.onnx_graph import INT64, Node, OnnxGraph

_CODE_POINTS = 0x30000  # no later character has a case, a decomposition or a combining class
_CLASSES = 256
_MOST_COMPOSED = 3  # marks on one letter, as in Greek ᾆ
_LOG_LONGEST = 24  # a text of more than 2²⁴ characters is an error at run time
_END = np.iinfo(np.int64).max
_SIMPLE = r"[^\r\x{80}-\x{10ffff}]*"


def normalised(g: OnnxGraph, texts: Node, *, folds: bool) -> Node:
    """As `cells.text_of`, or with `folds` as `caseless`, but for outer spaces and A to Z."""
    # The work grows with the longest text, and most need none. The space is a base for any marks.
    is_simple = g("RegexFullMatch", texts, pattern=_SIMPLE)
    rest = g("StringConcat", _string(" "), g("Where", is_simple, _string(""), texts))
    rest = _replaced(g, rest, _decompositions("NFKD" if folds else "NFD") | {"\r\n": "\n"})
    characters = tokens(g, rest, "(?s).")
    for _ in range(_MOST_COMPOSED):
        characters = _composed(g, _in_canonical_order(g, characters))
    rest = joined(g, characters)
    if folds:
        rest = _replaced(g, _replaced(g, rest, _changes(str.casefold)), {"i\u0307": "i", "ı": "i"})
    return g("Where", is_simple, texts, rest)


def lowered(g: OnnxGraph, texts: Node) -> Node:
    """As `str.lower`, with every sigma as σ."""
    is_simple = g("RegexFullMatch", texts, pattern=_SIMPLE)
    simple = g("StringNormalizer", texts, case_change_action="LOWER", locale="C")
    rest = g("Where", is_simple, _string(""), texts)
    return g("Where", is_simple, simple, _replaced(g, rest, _changes(str.lower) | {"ς": "σ"}))


def _in_canonical_order(g: OnnxGraph, characters: Node) -> Node:
    """Each starter's marks sorted by combining class, and the empty strings last."""
    classes = looked_up(g, characters, _combining_classes(), 0)
    is_empty = g("Equal", characters, _string(""))
    is_starter = g("And", g("Equal", classes, 0), g("Not", is_empty))
    keys = g("Add", g("Mul", g("CumSum", g("Cast", is_starter, to=INT64), 1), _CLASSES), classes)
    return g("GatherElements", characters, _argsort(g, g("Where", is_empty, _END, keys)), axis=1)


def _composed(g: OnnxGraph, characters: Node) -> Node:
    """Each starter takes in the first character that it can, which leaves an empty string."""
    classes = looked_up(g, characters, _combining_classes(), 0)
    starters = g("Cast", g("Equal", classes, 0), to=INT64)
    passed = g("CumSum", starters, 1, exclusive=1)
    bases = g("GatherElements", _argsort(g, g("Neg", starters)), g("Sub", passed, 1), axis=1)
    pairs = g("StringConcat", g("GatherElements", characters, bases, axis=1), characters)
    composites = _translated(g, pairs, _compositions())
    previous = g("Pad", g("Slice", classes, [0], [-1], [1]), [0, 1, 0, 0])
    is_unblocked = g("Or", g("Equal", previous, 0), g("Less", previous, classes))
    can_join = g("And", is_unblocked, g("Not", g("Equal", composites, _string(""))))

    # Places count back from −1 at the end, so that 0 can stand for none.
    nones = g("Mul", classes, 0)
    places = g("CumSum", g("Sub", nones, 1), 1, reverse=1)
    candidates = g("Where", can_join, places, 0)
    partners = g("ScatterElements", nones, bases, candidates, axis=1, reduction="min")
    is_taken = g("Equal", g("GatherElements", partners, bases, axis=1), places)
    left = g("Where", is_taken, _string(""), characters)
    joined = g("GatherElements", composites, partners, axis=1)
    return g("Where", g("Less", partners, 0), joined, left)


def _replaced(g: OnnxGraph, texts: Node, table: Mapping[str, str]) -> Node:
    sequences = (key for key in table if len(key) > 1)
    parts = tokens(g, texts, "|".join([*sequences, "(?s:.)"]))
    found = _translated(g, parts, table)
    return joined(g, g("Where", g("Equal", found, _string("")), parts, found))


def _translated(g: OnnxGraph, keys: Node, table: Mapping[str, str]) -> Node:
    entries: dict = {"keys_strings": [*table], "values_strings": [*table.values()]}
    return g("LabelEncoder", keys, domain="ai.onnx.ml", default_string="", **entries)


def joined(g: OnnxGraph, parts: Node) -> Node:
    """Each row of strings as one, by joining neighbours over and over."""
    padding = g("Expand", _string(""), g("Concat", g("Shape", parts, end=1), [1], axis=0))
    zero, one, two, end = (g.constant([each]) for each in (0, 1, 2, _END))
    for _ in range(_LOG_LONGEST):
        odd = g("Slice", g("Concat", parts, padding, axis=1), one, end, one, two)
        parts = g("StringConcat", g("Slice", parts, zero, end, one, two), odd)
    return g("Squeeze", parts, one)


def _argsort(g: OnnxGraph, keys: Node) -> Node:
    """Of each row. Ties keep their order."""
    return g("TopK", keys, g("Shape", keys, start=1), largest=0, outputs=2)[1]


def _string(text: str) -> np.ndarray:
    return np.array(text, object)


def _changes(function: Callable[[str], str]) -> dict[str, str]:
    characters = map(chr, range(_CODE_POINTS))
    return {each: changed for each in characters if (changed := function(each)) != each}


@cache
def _decompositions(form: Literal["NFD", "NFKD"]) -> dict[str, str]:
    """Hangul syllables stay whole: they hold no marks, and would only be composed again."""
    changes = _changes(partial(unicodedata.normalize, form))
    return {each: parts for each, parts in changes.items() if not "가" <= each <= "힣"}


@cache
def _compositions() -> dict[str, str]:
    return {
        unicodedata.normalize("NFC", parts[:-1]) + parts[-1]: each
        for each, parts in _changes(partial(unicodedata.normalize, "NFD")).items()
        if unicodedata.is_normalized("NFC", each)
    }


@cache
def _combining_classes() -> dict[str, int]:
    characters = map(chr, range(_CODE_POINTS))
    return {each: found for each in characters if (found := unicodedata.combining(each))}
