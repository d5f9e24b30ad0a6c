"""Matching strings in the graph, as `features/` matches them."""

import unicodedata
from collections.abc import Mapping

import numpy as np

from semiprior.io.hashing import Positions
from semiprior.onnx_graph import INT64, STRING, Node, OnnxGraph

_SPACES = "".join(rf"\x{{{code:x}}}" for code in range(0x3001) if chr(code).isspace())
_TRIMMED = f"(?s)[^{_SPACES}](.*[^{_SPACES}])?"
_WHOLE_WITH_POINT = r"(0|-?[1-9][0-9]{0,17})\.0+"


def cell_input(g: OnnxGraph, name: str) -> Node:
    """A column of strings without the spaces around them, and with `12.0` as `12`."""
    texts = trimmed(g, g.input(name, STRING))
    # With one more row, since a split that finds no part at all gives no column.
    parts = g("StringSplit", _with_extra_row(g, texts), delimiter=".", maxsplit=1, outputs=2)[0]
    whole = g("Slice", g.columns(parts, 0), [0], [-1])
    return g("Where", g("RegexFullMatch", texts, pattern=_WHOLE_WITH_POINT), whole, texts)


def trimmed(g: OnnxGraph, texts: Node) -> Node:
    return g.columns(tokens(g, texts, _TRIMMED), 0)


def tokens(g: OnnxGraph, texts: Node, pattern: str) -> Node:
    """Each text's matches of the pattern, padded with empty strings to at least one column."""
    options: dict = {"mark": 0, "mincharnum": 1, "pad_value": "", "tokenexp": pattern}
    found = g("Tokenizer", _with_extra_row(g, texts), domain="com.microsoft", **options)
    return g("Slice", found, [0], [-1])


def _with_extra_row(g: OnnxGraph, texts: Node) -> Node:
    return g("Concat", texts, np.array(["x"], object), axis=0)


def value_positions(g: OnnxGraph, texts: Node, places: Positions, default: int) -> Node:
    """Look a value up by its text, then by its hash, and then whatever its case."""
    # Only A to Z are lowered, since no other locale is on every machine.
    small = g("StringNormalizer", texts, case_change_action="LOWER", locale="C")
    folded = {each: at for text, at in places.by_text.items() for each in _spellings(text)}
    found = _by_hash(g, small, places, looked_up(g, small, folded, default))
    return _or_else(g, looked_up(g, texts, places.by_text, -1), found)


def term_positions(g: OnnxGraph, terms: Node, places: Positions) -> Node:
    """The numbers of each row's distinct terms, the highest first, and then zeros."""
    hashed = _by_hash(g, terms, places, g.constant(0))
    numbers = _or_else(g, looked_up(g, terms, places.by_text | {"": 0}, -1), hashed)
    count = g("Shape", numbers, start=1)
    falling = g("TopK", numbers, count, outputs=2)[0]
    before = g("Slice", g("Pad", falling, [0, 1, 0, 0]), [0], count, [1])
    return g("TopK", g("Where", g("Equal", falling, before), 0, falling), count, outputs=2)[0]


def _spellings(text: str) -> set[str]:
    """The usual ways to write a value, with A to Z in small letters."""
    cases = {text, text.lower(), text.upper(), text.title(), text.capitalize()}
    forms = {unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")}
    stops = {each.removesuffix(".") + end for each in forms for end in ("", ".")}
    return {each.encode().lower().decode() for each in stops}


def looked_up(g: OnnxGraph, keys: Node, table: Mapping[str, int], default: int) -> Node:
    table = table or {"": default}
    entries: dict = {"keys_strings": [*table], "values_int64s": [*table.values()]}
    return g("LabelEncoder", keys, domain="ai.onnx.ml", default_int64=default, **entries)


def _by_hash(g: OnnxGraph, texts: Node, places: Positions, otherwise: Node) -> Node:
    if not places.by_hash:
        return otherwise
    hashes = g("Cast", g("MurmurHash3", texts, domain="com.microsoft", positive=1), to=INT64)
    entries: dict = {"keys_int64s": [*places.by_hash], "values_int64s": [*places.by_hash.values()]}
    found = g("LabelEncoder", hashes, domain="ai.onnx.ml", default_int64=-1, **entries)
    return _or_else(g, found, otherwise)


def _or_else(g: OnnxGraph, positions: Node, otherwise: Node) -> Node:
    return g("Where", g("Less", positions, 0), otherwise, positions)
