"""Telling foreign texts in the graph, as `features/languages.py` does by py3langid's model."""

from collections.abc import Collection
from functools import cache

import numpy as np

from semiprior.export.characters import every_character, passing
from semiprior.export.normalisation import lowered
from semiprior.export.strings import looked_up, tokens
from semiprior.features import languages
from semiprior.onnx_graph import DOUBLE, Node, OnnxGraph

_BASE = 257  # a run of bytes is a number in this base, whose digits are the bytes plus 1
_FEATURES = 2**20  # more than the model has
_ASCII_SPACES = r"\t-\r\x1c- "


def are_foreign(g: OnnxGraph, texts: Node, known: Collection[str]) -> Node:
    """For each text, whether it is plainly in none of the `known` languages."""

    def matches(strings: Node, pattern: str) -> Node:
        return g("RegexFullMatch", strings, pattern=pattern)

    def holds(strings: Node, characters: str) -> Node:
        return matches(strings, rf"\C*{characters}\C*")

    start = g.columns(tokens(g, texts, f"(?s).{{1,{languages.MOST_CHARACTERS}}}"), 0)
    has_small = holds(start, passing(_is_not_upper))
    is_upper = g("And", holds(start, passing(str.isupper)), g("Not", has_small))
    characters = tokens(g, g("Where", is_upper, lowered(g, start), start), "(?s).")
    numbers = {each: _number(each.encode()) for each in every_character()} | {"": 0}
    codes = looked_up(g, characters, numbers, numbers["\ufffd"])
    odds = g.for_each(codes, lambda g, row: _odds_against(g, row, known), DOUBLE)
    word = rf"[^{_ASCII_SPACES}\x{{80}}-\x{{10ffff}}]+"
    is_short = matches(texts, f"{word}([{_ASCII_SPACES}]+{word}){{0,{languages.FEWEST_WORDS - 2}}}")
    is_other = g("Greater", odds, g("Where", is_short, languages.ODDS_IF_SHORT, languages.ODDS))
    has_words = holds(texts, passing(str.isalnum))
    is_signs = g("Not", g("Or", has_words, g("Equal", texts, np.array("", object))))
    return g("Or", is_signs, g("And", has_words, is_other))


def _odds_against(g: OnnxGraph, codes: Node, known: Collection[str]) -> Node:
    """The likeliest language's probability over the likeliest known one's, by naive Bayes."""
    model, (features, longest) = languages.identifier(), _features()
    digits = g("Mod", g("Div", g("Unsqueeze", codes, [1]), _BASE ** np.arange(3, -1, -1)), _BASE)
    digits = g("Reshape", digits, [-1])
    # With a zero before them, so that an empty text has something to look up.
    digits = g("Concat", [0], g("Compress", digits, g("Greater", digits, 0)), axis=0)
    count, padded = g("Shape", digits), g("Pad", digits, [longest, 0])
    places = g("Add", g("Range", 0, g("Squeeze", count), 1), np.arange(longest, 0, -1)[:, None])
    runs = g("CumSum", g("Mul", g("Gather", padded, places), _BASE ** np.c_[:longest]), 0)
    entries: dict = {"keys_int64s": [*features], "values_int64s": [*features.values()]}
    found = g("LabelEncoder", runs, domain="ai.onnx.ml", default_int64=0, **entries)
    found = g("Mod", g("ReduceMax", found, [0], keepdims=0), _FEATURES)
    distinct, _, _, counts = g("Unique", found, outputs=4)
    table = g.narrow(np.pad(model.nb_ptc, [(1, 0), (0, 0)]))
    weights = g("Log", g("Add", g("Cast", counts, to=DOUBLE), 1.0))
    scores = g("MatMul", weights, g("Cast", g("Gather", table, distinct), to=DOUBLE))
    size = g("Sqrt", g("Max", g("Cast", g("Sub", count, 1), to=DOUBLE), 1.0))
    scores = g("Div", g("Add", scores, model.nb_pc.astype(float)), size)
    # Where it finds no feature, all are as likely. A language in two scripts has two classes.
    scores = g("Where", g("Greater", g("ReduceMax", distinct), 0), scores, 0.0)
    names = np.unique(model.nb_classes)
    chances = g("MatMul", g("Softmax", scores), 1.0 * (np.c_[model.nb_classes] == names))
    ours = g("Gather", chances, np.flatnonzero(np.isin(names, [*known])))
    return g("Div", *(g("ReduceMax", each, keepdims=0) for each in (chances, ours)))


def _number(run: bytes) -> int:
    return sum((byte + 1) * _BASE**at for at, byte in enumerate(reversed(run)))


def _is_not_upper(character: str) -> bool:
    return not f"A{character}".isupper()


@cache
def _features() -> tuple[dict[int, int], int]:
    """The runs of bytes that the model's automaton knows, and the longest one's length.

    It counts the feature of the longest such run that ends at each byte. So each run has its
    length times `_FEATURES`, plus one more than its feature, or nothing if it has none.
    """
    model = languages.identifier()
    moves, rows = np.asarray(model.tk_nextmove).reshape(-1, 256), np.asarray(model.tk_row)
    outputs, is_seen = np.asarray(model.tk_output, np.int64), np.arange(len(rows)) == 0
    states, runs, length = np.zeros(1, int), np.zeros(1, np.int64), 0
    found: dict[int, int] = {}
    while True:
        following = moves[rows[states]]
        before, bytes_read = np.nonzero(~is_seen[following])
        if not len(before):
            return found, length
        states, runs = following[before, bytes_read], _BASE * runs[before] + bytes_read + 1
        is_seen[states], length = True, length + 1
        values = length * _FEATURES + outputs[states] + 1
        found |= dict(zip(runs.tolist(), values.tolist(), strict=True))
