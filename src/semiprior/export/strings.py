"""Matching strings in the graph, as `features/` matches them."""

import unicodedata
from collections.abc import Mapping

import numpy as np

from semiprior.export.graph import INT64, STRING, Node, OnnxGraph
from semiprior.io.hashing import Positions

_SPACES = "".join(rf"\x{{{code:x}}}" for code in range(0x3001) if chr(code).isspace())
_TRIMMED = f"(?s)[^{_SPACES}](.*[^{_SPACES}])?"
_WHOLE_WITH_POINT = r"(0|-?[1-9][0-9]{0,17})\.0+"


def cell_input(g: OnnxGraph, name: str) -> Node:
    """A column of strings without the spaces around them, and with `12.0` as `12`."""
    # One more row, since an operator that finds no token at all gives no column.
    texts = g("Concat", g.input(name, STRING), np.array(["x"], object), axis=0)
    options: dict = {"mark": 0, "mincharnum": 1, "pad_value": "", "tokenexp": _TRIMMED}
    trimmed = g.columns(g("Tokenizer", texts, domain="com.microsoft", **options), 0)
    whole = g.columns(g("StringSplit", trimmed, delimiter=".", maxsplit=1, outputs=2)[0], 0)
    plain = g("Where", g("RegexFullMatch", trimmed, pattern=_WHOLE_WITH_POINT), whole, trimmed)
    return g("Slice", plain, [0], [-1])


def value_positions(g: OnnxGraph, texts: Node, places: Positions, default: int) -> Node:
    """By the text itself, then by its hash, and then whatever its case."""
    small = lowered(g, texts)
    folded = {each: at for text, at in places.by_text.items() for each in spellings(text)}
    found = _by_hash(g, small, places, looked_up(g, small, folded, default))
    return _or_else(g, looked_up(g, texts, places.by_text, -1), found)


def term_positions(g: OnnxGraph, terms: Node, places: Positions) -> Node:
    """0 for a term that is not among them, and for the padding."""
    hashed = _by_hash(g, terms, places, g.constant(0))
    return _or_else(g, looked_up(g, terms, places.by_text | {"": 0}, -1), hashed)


def lowered(g: OnnxGraph, texts: Node) -> Node:
    """With A to Z in small letters. No other locale is on every machine."""
    return g("StringNormalizer", texts, case_change_action="LOWER", locale="C")


def spellings(text: str) -> set[str]:
    """What `lowered` makes of the usual ways to write a value."""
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
