"""The words that describe each value of each label: what `about` says, or else its name."""

import re
from collections import Counter

import regex

from semiprior.logic.core.columns import Column
from semiprior.rules import Rules
from semiprior.tables import cells

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}\u200c\u200d]*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SHORTEST_WORD = 3
# Such a name of a yes/no label says only that it is one.
_EMPTY_NAMES = frozenset(["label", "class", "target", "outcome", "answer", "result", "truth"])


def descriptions_of(rules: Rules) -> list[list[str]]:
    """The texts for each state of each label in turn. Some have none."""
    written: dict[tuple[str, str], list[str]] = {}
    for each in rules.knowledge.descriptions:
        written.setdefault((each.label, str(each.value)), []).append(each.text)
    labels = [column for column in rules.theory.declared if column.is_label]
    flags = _in_words([label.name for label in labels])
    return [
        written.get((label.name, str(value)), [name] if name else [])
        for label, flag in zip(labels, flags, strict=True)
        for value, name in zip(label.values, _names(label, flag), strict=True)
    ]


def _names(label: Column, own_name: str) -> list[str]:
    """Where the values are yes and no, the label's own name describes the yes."""
    texts = [str(value) for value in label.values]
    if not cells.are_yes_no(texts):
        return _in_words(texts)
    return [own_name if cells.truth(t) and own_name not in _EMPTY_NAMES else "" for t in texts]


def _in_words(names: list[str]) -> list[str]:
    """`cardArrival` as `card arrival`. Codes come back empty: `c17`, or `class_1` and `class_2`."""
    words = [_WORD.findall(_HUMP.sub(" ", name).lower()) for name in names]
    phrases = [
        " ".join(each)
        if any(len(word) >= _SHORTEST_WORD or not word.isascii() for word in each)
        else ""
        for each in words
    ]
    times = Counter(phrases)
    return [phrase if times[phrase] == 1 else "" for phrase in phrases]
