"""The dataset of the tagging task."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from torch import Tensor

from semiprior.data.dataset import BaseDataset
from semiprior.data.tagged.corpus import Corpus
from semiprior.data.tagged.form import TagForm


@dataclass(frozen=True, eq=False)
class Sentences(BaseDataset):
    """The sentences at `positions` of a corpus, which its parts share and never copy.

    Attributes:
        centre: The mean of all its words' vectors.
        shared: A cache that all the parts share.
    """

    corpus: Corpus
    positions: Tensor
    form: TagForm
    centre: Tensor
    shared: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Tensor) -> Self:
        return replace(self, positions=self.positions[rows], **self._metadata(rows))

    def tensors(self) -> dict[str, Tensor]:
        corpus = self.corpus
        return {"features": corpus.vectors, "known": corpus.known, "lengths": corpus.lengths}

    def sentences(self, rows: Tensor) -> Corpus:
        return self.corpus.take(self.positions[rows])

    @cached_property
    def labelled(self) -> Tensor:
        return (self.corpus.known_counts[self.positions] > 0).nonzero()[:, 0]

    @cached_property
    def blank(self) -> Tensor:
        return (self.corpus.known_counts[self.positions] == 0).nonzero()[:, 0]

    @cached_property
    def scorable(self) -> Tensor:
        """The sentences that have all their tags, and that `suggest` did not choose."""
        rows = self.labelled[self.design.are_fair(self.labelled)]
        at = self.positions[rows]
        return rows[self.corpus.known_counts[at] == self.corpus.lengths[at]]
