"""Tagging schemes (BIO, BIOES, BILOU), and the transitions that they allow."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiprior.errors import RulesError, did_you_mean, some_of

# A tag and the next. `None` stands for the start or the end of the sequence.
Pair = tuple[Any, Any]
_OUTSIDE = "O"


@dataclass(frozen=True)
class _Scheme:
    """The letters that go on with a span, and those that may or must be its last."""

    continues: str
    may_close: str
    must_close: str


_SCHEMES = {
    "BIO": _Scheme("I", "BI", ""),
    "BIOES": _Scheme("IE", "ES", "ES"),
    "BILOU": _Scheme("IL", "LU", "LU"),
}


def allowed_transitions(
    tags: Sequence[Hashable], scheme: str | None, pairs: Iterable[Pair] | None
) -> np.ndarray:
    """A mask of the allowed transitions, laid out as `Lattice.transitions` is."""
    if scheme is not None and pairs is not None:
        raise RulesError("give `scheme` or `allowed`, not both.")
    if scheme is not None:
        pairs = _pairs_of(scheme, tags)
    count = len(tags)
    if pairs is None:
        return np.ones((count + 2, count), bool)
    square = np.zeros((count + 1, count + 1), bool)
    positions = {tag: position for position, tag in enumerate([*tags, None])}
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise RulesError(f"`allowed` takes pairs (tag, next tag), not {pair!r}.")
        for tag in (tag for tag in pair if tag not in positions):
            raise RulesError(f"in `allowed`, {no_such_tag(tag, tags)}")
        square[positions[pair[0]], positions[pair[1]]] = True
    follows, starts, ends = square[:count, :count], square[count, :count], square[:count, count]
    if scheme is None:
        starts, ends = starts | ~starts.any(), ends | ~ends.any()
    usable = _reached(starts, follows) & _reached(ends, follows.T)
    if not usable.all():
        cause = "the pairs in `allowed`" if scheme is None else scheme
        cure = "Add pairs that lead" if scheme is None else "Add the tags that lead"
        raise RulesError(
            f"under {cause}, no sequence can hold the tag `{tags[usable.argmin()]}`. {cure} to it "
            "from the start, and from it to the end."
        )
    return np.vstack([follows, starts, ends])


def no_such_tag(tag: object, tags: Sequence[Hashable]) -> str:
    nearest = did_you_mean(tag, map(str, tags)) if isinstance(tag, str) else ""
    return f"no tag is called {tag!r}.{nearest or f' The tags are {some_of(tags)}.'}"


def _pairs_of(name: str, tags: Sequence[Hashable]) -> list[Pair]:
    if not isinstance(name, str) or name not in _SCHEMES:
        hint = did_you_mean(str(name), _SCHEMES)
        raise RulesError(f"the schemes are {', '.join(_SCHEMES)}, not `{name}`.{hint}")
    scheme = _SCHEMES[name]
    parts = {tag: _parts(tag, name) for tag in tags} | {None: (_OUTSIDE, "")}

    def may_follow(before: tuple[str, str], after: tuple[str, str]) -> bool:
        if after[0] in scheme.continues:
            return before[0] not in _OUTSIDE + scheme.must_close and before[1] == after[1]
        return before[0] in _OUTSIDE + scheme.may_close

    return [(tag, then) for tag in parts for then in parts if may_follow(parts[tag], parts[then])]


def _parts(tag: Hashable, name: str) -> tuple[str, str]:
    """The tag's letter, and the kind of its span."""
    letters = name.replace(_OUTSIDE, "")
    if tag == _OUTSIDE:
        return _OUTSIDE, ""
    if isinstance(tag, str) and tag and tag[0] in letters and tag[1:2] in ("", "-", "_"):
        return tag[0], tag[2:]
    forms = ", ".join(f"`{letter}-kind`" for letter in letters)
    raise RulesError(f"the tag `{tag}` does not fit {name}, whose tags are {forms} and `O`.")


def _reached(sources: np.ndarray, follows: np.ndarray) -> np.ndarray:
    reached, newest = sources.copy(), sources
    while newest.any():
        newest = follows[newest].any(0) & ~reached
        reached |= newest
    return reached
