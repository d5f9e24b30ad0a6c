"""How tags spell spans, and which way a column's tags do."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

OUTSIDE = "O"
# A tag for each word, or None where it is unknown.
Tags = list[str | None]

_LETTERS = {"BIO": "BI", "IOB1": "BI", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
# What these are inside a model.
_INNER = {"IOB1": "BIO", "BMES": "BIOES"}
_PREFIXED = re.compile("[BIMESLU](?:[-_].+)?")


class Span(NamedTuple):
    """A run of words of one kind. `stop` is past the end."""

    start: int
    stop: int
    kind: str


@dataclass(frozen=True)
class TagScheme:
    """Tags such as `B-place`, in BIO, IOB1, BIOES, BILOU or BMES; or bare ones such as `place`.

    Bare tags are `runs` if there is an `O`: like neighbours then make one span. Otherwise they are
    `words`, as parts of speech are.
    """

    name: str

    @classmethod
    def of(cls, sentences: Sequence[Tags]) -> "TagScheme":
        """What most of the tags follow. The others are slips, for the caller to find."""
        counts = Counter(tag for tags in sentences for tag in tags if tag)
        prefixed = Counter({t: n for t, n in counts.items() if _PREFIXED.fullmatch(t.upper())})
        if 2 * prefixed.total() <= counts.total() - counts[OUTSIDE] - counts["o"] - counts["0"]:
            return cls("runs" if OUTSIDE in counts else "words")
        letters = Counter(tag[0] for tag in prefixed.elements())
        if letters["M"] > letters["I"]:
            return cls("BMES")
        for name in ("BIOES", "BILOU"):
            if 2 * sum(letters[each] for each in _LETTERS[name][2:]) > letters["B"]:
                return cls(name)
        bare_starts = sum(
            tag != was for tags in sentences for tag, was in zip(_as_bio(tags), tags, strict=True)
        )
        return cls("IOB1" if bare_starts > letters["B"] else "BIO")

    @property
    def has_prefixes(self) -> bool:
        return self.name in _LETTERS

    @property
    def of_chain(self) -> str | None:
        """The scheme that a `Chain` takes for it."""
        return _INNER.get(self.name, self.name) if self.has_prefixes else None

    @property
    def metric(self) -> str:
        return "word-accuracy" if self.name == "words" else "span-f1"

    def is_like(self, tag: str) -> bool:
        """Whether `spans` can read the tag. It reads any scheme with prefixes, under each."""
        if self.has_prefixes:
            return tag == OUTSIDE or bool(_PREFIXED.fullmatch(tag))
        return not tag.startswith(("B-", "I-"))

    def fits(self, tag: str) -> bool:
        return self.is_like(tag) and tag[0] in OUTSIDE + _LETTERS.get(self.name, tag)

    def parts(self, tag: str) -> tuple[str, str | None]:
        """The tag's letter, if it has one, and its kind, unless it is outside."""
        if tag == OUTSIDE and self.name != "words":
            return "", None
        return (tag[0], tag[2:]) if self.has_prefixes else ("", tag)

    def completed(self, found: Iterable[str]) -> list[str]:
        """With every letter for each kind, as a kind seen only in one word may come in two."""
        if not self.has_prefixes:
            return sorted(set(found))
        endings = {tag[2:]: tag[1:] for tag in sorted(set(found) - {OUTSIDE})}
        letters = _LETTERS[_INNER.get(self.name, self.name)]
        return [
            OUTSIDE,
            *(letter + endings[kind] for kind in sorted(endings) for letter in letters),
        ]

    def spans(self, tags: Sequence[str]) -> list[Span]:
        """As conlleval finds them: a tag that cannot go on with a span starts one."""
        found: list[Span] = []
        open_kind = None
        for at, (letter, kind) in enumerate(map(self.parts, tags)):
            if kind is not None and kind == open_kind and letter not in ("B", "S", "U"):
                found[-1] = found[-1]._replace(stop=at + 1)
            elif kind is not None:
                found.append(Span(at, at + 1, kind))
            open_kind = None if self.name == "words" or letter in ("E", "S", "L", "U") else kind
        return found

    def inward(self, tags: Tags) -> Tags:
        if self.name == "BMES":
            return [tag and re.sub("^M", "I", tag) for tag in tags]
        return _as_bio(tags) if self.name == "IOB1" else tags

    def outward(self, tags: list[str]) -> list[str]:
        if self.name == "BMES":
            return [re.sub("^I", "M", tag) for tag in tags]
        if self.name != "IOB1":
            return tags
        return [
            f"I{tag[1:]}" if tag[0] == "B" and _is_apart(before, tag) else tag
            for before, tag in zip([OUTSIDE, *tags], tags, strict=False)
        ]


def _as_bio(tags: Tags) -> Tags:
    """From IOB1, in which `I` starts a span too. After an unknown tag, it may be either."""
    spelt: Tags = []
    for before, tag in zip([OUTSIDE, *tags], tags, strict=False):
        if tag is None or tag[0] != "I":
            spelt.append(tag)
        elif before is None:
            spelt.append(None)
        else:
            spelt.append(f"B{tag[1:]}" if _is_apart(before, tag) else tag)
    return spelt


def _is_apart(before: str, tag: str) -> bool:
    return before == OUTSIDE or before[2:] != tag[2:]
