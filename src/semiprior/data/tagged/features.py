"""What a tagger sees of a word: itself, its neighbours, and the company that it usually keeps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from semiprior.data.tagged.corpus import Corpus
from semiprior.io.cells import folded
from semiprior.io.hashing import Positions, Stored, concealed

# Each part's length. Stored models rely on these, and on the parts' order.
_WORD, _MEANING, _NEIGHBOUR, _COMPANY, _SHAPE = 0.6, 0.8, 0.63, 0.77, 0.3
_SHAPES = 5


@dataclass(frozen=True)
class WordFeatures:
    """A word's features: its vector, its neighbours', and its usual context.

    Its `company` is the sum of its neighbours' vectors, over the unlabelled sentences.

    Words that stand in the same places are so alike, even if only one of them was ever labelled.

    Attributes:
        centre: (2, width): the mean of the words' vectors.
        vocabulary, company: The words that came more than once, and (those, 2 · width).
    """

    centre: Tensor
    vocabulary: Sequence[Stored]
    company: Tensor

    @classmethod
    def of(cls, unlabelled: Corpus, centre: Tensor) -> "WordFeatures":
        codes, words = pd.factorize(np.array(list(map(folded, unlabelled.words)), object))
        numbers, sums = torch.from_numpy(codes), torch.zeros(len(words), centre.numel())
        for rows in unlabelled.batches():
            part = unlabelled.take(rows)
            around = _around(_centred(part, centre)[:, 1], part)
            sums.index_add_(0, numbers[unlabelled.places(rows)], around)
        recur = numbers.bincount(minlength=len(words)) > 1
        sentences = {tuple(each) for each in np.split(codes, unlabelled.starts[1:].numpy())}
        counts = Counter(words[code] for sentence in sentences for code in set(sentence))
        return cls(centre, concealed(words[recur.numpy()].tolist(), counts), sums[recur].half())

    @property
    def width(self) -> int:
        return 3 * (self.centre.numel() + _SHAPES)

    def __call__(self, corpus: Corpus) -> Tensor:
        """(words, width)."""
        word, meaning = _centred(corpus, self.centre).unbind(1)
        around = _around(meaning, corpus)
        codes, distinct = pd.factorize(corpus.words)
        found = [self._numbers.get(folded(each)) for each in distinct]
        numbers = torch.tensor([-1 if at is None else at for at in found], dtype=torch.long)[codes]
        company = around.clone()
        company[numbers >= 0] += self.company[numbers[numbers >= 0]]
        # Many models read every letter as a small one, and a capital tells much about a name.
        shape = torch.tensor([_shape(each) for each in distinct], dtype=torch.float32)[codes]
        shape[corpus.starts, 0] = 0
        parts = [
            _WORD * word,
            _MEANING * meaning,
            _NEIGHBOUR * around,
            _COMPANY * normalize(company),
            _SHAPE * shape,
            _SHAPE * _NEIGHBOUR * _around(shape, corpus),
        ]
        return torch.cat(parts, 1)

    @cached_property
    def _numbers(self) -> Positions:
        return Positions(self.vocabulary)


def centre_of(corpus: Corpus) -> Tensor:
    return corpus.vectors.sum(0, dtype=torch.float32) / len(corpus.vectors)


def _centred(corpus: Corpus, centre: Tensor) -> Tensor:
    return normalize(corpus.vectors - centre, dim=2)


def _around(of_words: Tensor, corpus: Corpus) -> Tensor:
    """The word before's beside the word after's, with zeros past a sentence's ends."""
    before, after = of_words.roll(1, 0), of_words.roll(-1, 0)
    before[corpus.starts] = after[corpus.starts - 1] = 0
    return torch.cat([before, after], 1)


def _shape(word: str) -> list[bool]:
    """The first entry is cleared for a sentence's first word, whose capital means nothing."""
    return [
        word[:1].isupper(),
        word[:1].isupper(),
        word[1:] != word[1:].lower(),
        any(map(str.isdigit, word)),
        not any(map(str.isalnum, word)),
    ]
