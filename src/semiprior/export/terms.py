"""A text's terms in the graph, as `features/words.py` finds them."""

from functools import cache

import numpy as np

from semiprior.export.characters import matching
from semiprior.export.normalisation import lowered
from semiprior.export.strings import tokens
from semiprior.features.words import SPACE, WORD_START
from semiprior.onnx_graph import Node, OnnxGraph

_END = np.iinfo(np.int64).max


def terms_in(g: OnnxGraph, texts: Node) -> Node:
    """Each row's tokens and pairs of them, with repeats, and padded with strings that are none."""
    single = tokens(g, lowered(g, texts), _token_pattern())
    firsts, seconds = g("Slice", single, [0], [-1], [1]), g("Slice", single, [1], [_END], [1])
    pairs = g("StringConcat", g("StringConcat", firsts, np.array(" ", object)), seconds)
    return g("Concat", single, pairs, axis=1)


@cache
def _token_pattern() -> str:
    """For RE2's longest match, which has neither `\\X` nor a look ahead.

    It follows the regular expression for a grapheme cluster in Unicode's annex 29.
    """

    def among(*kinds: str) -> str:
        return matching("[" + "".join(rf"\p{{GCB={each}}}" for each in kinds) + "]")

    first, vowel, last = (among(each) for each in ("L", "V", "T"))
    hangul = f"{first}*(?:{vowel}+|{among('LV')}{vowel}*|{among('LVT')}){last}*|{first}+|{last}+"
    picture, marks = matching(r"\p{Extended_Pictographic}"), among("Extend", "ZWJ", "SpacingMark")
    emoji = rf"{picture}(?:{among('Extend')}*\x{{200d}}{picture})*|{among('RI')}{{2}}"
    linker, inner = matching(r"\p{InCB=Linker}"), matching(r"[\p{InCB=Extend}\p{InCB=Linker}]")
    consonant = matching(r"\p{InCB=Consonant}")
    conjunct = f"{consonant}(?:{inner}*{linker}{inner}*{consonant})+"
    plain, control = (matching(rf"(?!{SPACE})\{sign}{{GCB=Control}}") for sign in "Pp")
    cluster = f"{among('Prepend')}*(?:{hangul}|{emoji}|{conjunct}|{plain}){marks}*"
    return f"(?:{matching(WORD_START)}{marks}*)+|{cluster}|{control}"
