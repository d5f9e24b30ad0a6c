"""Sentences as one run of words, with their vectors and the tags that are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.chains.lattice import inside

_PLACES_AT_ONCE = 8192


@dataclass(frozen=True)
class Corpus:
    """Sentences as one run of words. None is empty.

    Attributes:
        words: (words,), of texts.
        vectors: (words, 2, width), as `WordEmbedder` gives them.
        known: (words,): each tag's position, or −1.
        lengths: (sentences,).
    """

    words: np.ndarray
    vectors: Tensor
    known: Tensor
    lengths: Tensor

    @classmethod
    def of(
        cls, sentences: Sequence[Sequence[str]], vectors: Tensor, known: Sequence[list[int] | None]
    ) -> "Corpus":
        pairs = zip(known, sentences, strict=True)
        tags = [tag for own, words in pairs for tag in own or [-1] * len(words)]
        return cls(
            np.array([word for words in sentences for word in words], object),
            vectors,
            torch.tensor(tags, dtype=torch.long),
            torch.tensor([len(words) for words in sentences], dtype=torch.long),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def known_counts(self) -> Tensor:
        """For each sentence, how many of its tags are known."""
        owners = torch.repeat_interleave(self.lengths)
        return owners[self.known >= 0].bincount(minlength=len(self))

    def places(self, rows: Tensor) -> Tensor:
        """Where the words of these sentences stand."""
        lengths = self.lengths[rows]
        shifts = self.starts[rows] - (lengths.cumsum(0) - lengths)
        return torch.arange(int(lengths.sum())) + shifts.repeat_interleave(lengths)

    def take(self, rows: Tensor) -> "Corpus":
        at = self.places(rows)
        return Corpus(self.words[at.numpy()], self.vectors[at], self.known[at], self.lengths[rows])

    def batches(self) -> Iterator[Tensor]:
        """Rows of like length, so that one long sentence does not pad all the others."""
        order, start = self.lengths.argsort(descending=True, stable=True), 0
        while start < len(order):
            size = max(_PLACES_AT_ONCE // int(self.lengths[order[start]]), 1)
            yield order[start : start + size]
            start += size

    def by_sentence(self, of_words: Tensor) -> list[list]:
        return [each.tolist() for each in of_words.split(self.lengths.tolist())]


def padded(of_words: Tensor, lengths: Tensor) -> Tensor:
    """From (words, ...) to (sentences, longest, ...), with −1 in the padding."""
    is_inside = inside(lengths, int(lengths.max()))
    blank = of_words.new_full((*is_inside.shape, *of_words.shape[1:]), -1)
    return blank.index_put((is_inside,), of_words)


def unpadded(by_place: Tensor, lengths: Tensor) -> Tensor:
    return by_place[inside(lengths, by_place.shape[1])]
