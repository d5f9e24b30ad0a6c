"""Bags of words. A text's *terms* are its unigrams and bigrams, of words and signs."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import regex
import scipy
from numpy.typing import NDArray

from semiprior.features.categories import repeated
from semiprior.io.cells import text_of
from semiprior.io.distinct import cell_texts
from semiprior.io.hashing import Positions, Stored

# Stored models rely on these three, so they are part of the model file's format. A token is a run
# of letters and digits with their marks, or else one grapheme: a sign, an emoji, or a character of
# a script that writes no spaces.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc"
WORD_START, SPACE = rf"(?![{_UNSPACED}])[\p{{L}}\p{{N}}_]", r"[\s\x1c-\x1f]"
_SEGMENT = regex.compile(rf"(?:(?={WORD_START})\X)+|(?!{SPACE})\X")
_TOKEN = re.compile(r"\w+|[^\w\s]")
MOST_IN_A_ROW = 1024

_PIECE = regex.compile(rf"(?:(?:(?![{_UNSPACED}])\S)+|\X)\s*")
_MOST_TERMS = 30_000
_MOST_IN_BAG = 500


def tokens_of(text: str, *, segments: bool = True) -> list[str]:
    """The tokens, by graphemes if `segments` and else by code points. On ASCII the two agree."""
    if segments and not text.isascii():
        return _SEGMENT.findall(text.lower().replace("ς", "σ"))
    return _TOKEN.findall(text.lower())


def pieces_of(text: str) -> list[str]:
    """The text cut after each space, and after each character of a script that writes none."""
    return _PIECE.findall(text)


def terms_of(text: str, *, segments: bool = True) -> set[str]:
    tokens = tokens_of(text, segments=segments)
    return {*tokens, *map(" ".join, pairwise(tokens))}


def text_terms(text: str) -> list[str]:
    """The words, signs and pairs of them that a classifier reads in a text."""
    return sorted(terms_of(text_of(text)))


def commonest_terms(texts: Iterable[str]) -> list[tuple[str, int]]:
    """The terms that several texts hold, each with its document frequency."""
    counts = Counter(term for text in texts for term in terms_of(text))
    return [(term, counts[term]) for term in repeated(counts)]


def texts_of(frame: pd.DataFrame, name: str, rows: np.ndarray) -> list[str]:
    codes, texts = cell_texts(frame[name].iloc[rows])
    return [texts[code] for code in codes]


@dataclass(frozen=True)
class Vocabulary:
    """The terms of one column, the commonest first. Only the learner `words` reads them."""

    name: str
    terms: Sequence[Stored]
    segments: bool = True

    @classmethod
    def of(cls, name: str, texts: Sequence[str]) -> "Vocabulary":
        return cls(name, [term for term, _ in commonest_terms(texts)[:_MOST_TERMS]])


def term_numbers(
    vocabularies: Sequence[Vocabulary], frame: pd.DataFrame, rows: np.ndarray, first: int
) -> NDArray[np.float32]:
    """Each row's terms, numbered from `first` through all the columns, and then zeros."""
    by_row: list[list[int]] = [[] for _ in rows]
    for vocabulary in vocabularies:
        numbers = Positions(vocabulary.terms, first)
        for found, text in zip(by_row, texts_of(frame, vocabulary.name, rows), strict=True):
            terms = terms_of(text, segments=vocabulary.segments)
            found += sorted({*filter(None, map(numbers.get, terms))})[-MOST_IN_A_ROW:]
        first += len(vocabulary.terms)
    padded = np.zeros((len(rows), max([1, *map(len, by_row)])), np.float32)
    for row, found in zip(padded, by_row, strict=True):
        row[: len(found)] = found
    return padded


def weighted_terms(numbers: np.ndarray) -> tuple["scipy.sparse.csr_array", NDArray[np.float32]]:
    """The TF-IDF matrix, with rows of unit length, and each term's IDF."""
    rows, places = np.nonzero(numbers)
    terms = numbers[rows, places].astype(int)
    counts = np.bincount(terms, minlength=1)
    weights = np.where(counts, _rarity(counts, len(numbers)), 0).astype(np.float32)
    lengths = np.sqrt(np.bincount(rows, weights[terms] ** 2)).astype(np.float32)
    entries = weights[terms] / lengths[rows], (rows, terms)
    return scipy.sparse.csr_array(entries, shape=(len(numbers), len(weights))), weights


@dataclass(frozen=True)
class Bag:
    """A bag of words: the commonest by TF-IDF, standardised. It stands in for an embedding."""

    name: str
    words: Sequence[Stored]
    weights: list[float]
    mean: list[float]
    scale: float
    segments: bool = True

    @property
    def width(self) -> int:
        return len(self.words)

    @classmethod
    def of(cls, name: str, texts: Sequence[str], descriptions: Iterable[str]) -> "Bag":
        """Fit to the texts. The words of `descriptions` are kept even if they are rare."""
        wanted = {term for text in descriptions for term in terms_of(text)}
        single = [(term, rows) for term, rows in commonest_terms(texts) if " " not in term]
        kept = dict(
            each for at, each in enumerate(single) if at < _MOST_IN_BAG or each[0] in wanted
        )
        weights = _rarity(np.array([*kept.values()]), len(texts)).tolist()
        vectors = cls(name, [*kept], weights, [0.0] * len(kept), 1.0).standardised(texts)
        scale = float(np.sqrt(vectors.var(axis=0).mean())) if kept else 0.0
        return cls(name, [*kept], weights, vectors.mean(axis=0).tolist(), scale or 1.0)

    def places_in(self, text: str) -> list[int]:
        terms = terms_of(text, segments=self.segments)
        return [at for at in map(self._places.get, terms) if at is not None]

    @cached_property
    def _places(self) -> Positions:
        return Positions(self.words)

    def standardised(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.zeros((len(texts), self.width), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            vector[self.places_in(text)] = 1
        vectors *= np.array(self.weights, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1)
        return (vectors - np.array(self.mean, np.float32)) / np.float32(self.scale)

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        out[:] = self.standardised(texts_of(frame, self.name, rows))

    def __str__(self) -> str:
        return "prose, by its words alone"


def _rarity(rows_with_term: np.ndarray, rows: int) -> np.ndarray:
    return 1 + np.log((1 + rows) / (1 + rows_with_term))
