"""A fitted tagger."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.data.tagged.cells import Sentence
from semiprior.data.tagged.corpus import Corpus
from semiprior.data.tagged.form import TagForm
from semiprior.data.tagged.vectors import Tokens, WordEmbedder, word_backbone
from semiprior.errors import SemipriorError
from semiprior.features.backbones import pinned, revision_of
from semiprior.features.embeddings import Embedder, probes_differ
from semiprior.features.encoder import Encoder
from semiprior.models.tagging import TagModel, decoded
from semiprior.tasks.fitted import FittedModel
from semiprior.training.distributed import checked_device

_WORDS_AT_ONCE = 50_000

Known = Sequence[list[int] | None]


@dataclass(frozen=True, kw_only=True)
class FittedTagger(FittedModel):
    """A CRF, and the text model whose vectors it reads.

    Attributes:
        probe: The start of the vector that the text model gave a fixed sentence.
        encoder: Of a `sentence_table`, for drift alone.
        embedder: Where the text model runs, and whether it shows progress.
        row_counts, used, skipped: Of the training table. No file holds them.
    """

    kind = "tagger"

    form: TagForm
    model: TagModel
    text_model: str
    probe: Sequence[float]
    revision: str = ""
    encoder: Encoder
    embedder: Embedder = Embedder()
    row_counts: tuple[int, int, int] | None = None
    used: np.ndarray | None = None
    skipped: np.ndarray | None = None

    @property
    def values(self) -> dict[str, list]:
        return {self.form.tags_name: self.form.kinds}

    def corpus(self, words: Sequence[Tokens], known: Known) -> Corpus:
        """These sentences, of at least a word each, with the text model's vectors."""
        name, device = self.text_model, str(checked_device(self.embedder.device))
        source = pinned(name, self.revision or text_model_revision(name, device))
        vectors, probe = WordEmbedder(source, device, self.embedder.verbose, keeps=False)(words)
        if vectors.shape[1:] != self.model.features.centre.shape or probes_differ(
            self.probe, probe
        ):
            raise SemipriorError(
                f"`{name}` is not the text model that the tagger was fitted with. Name that "
                "one with --text-model, or fit again."
            )
        return Corpus.of(words, vectors, known)

    def tagged(self, words: Sequence[Tokens], known: Known) -> tuple[list[list[str]], np.ndarray]:
        """Each sentence's likeliest tags and their probability, which is NaN if it has no word."""
        tags: list[list[str]] = [[] for _ in words]
        confidence, lengths = np.full(len(words), np.nan), np.array([len(each) for each in words])
        parts = np.cumsum(lengths) // _WORDS_AT_ONCE
        for part in np.unique(parts[lengths > 0]):
            rows = np.flatnonzero((parts == part) & (lengths > 0)).tolist()
            corpus = self.corpus([words[row] for row in rows], [known[row] for row in rows])
            found = decoded(self.model.chain, self.model.emissions(corpus), corpus)
            confidence[rows] = found.confidence.numpy()
            for row, own in zip(rows, corpus.by_sentence(found.tags), strict=True):
                tags[row] = [self.form.tags[tag] for tag in own]
        return tags, confidence

    def predicted_counts(self, table: pd.DataFrame, encoded: Tensor) -> list[np.ndarray]:
        """How many spans of each kind are predicted."""
        tags, _ = self.tagged(table.iloc[:, -1].tolist(), [None] * len(table))
        kinds = [span.kind for span in chain(*map(self.form.scheme.spans, tags))]
        return [np.array([kinds.count(kind) for kind in self.form.kinds])]


def sentence_table(form: TagForm, sentences: Sequence[Sentence]) -> pd.DataFrame:
    """Each sentence's text, its length and its words."""
    name, cells = form.text_name, [(each.text, len(each.words), each.words) for each in sentences]
    return pd.DataFrame(cells, columns=[name, f"length of {name}", f"words of {name}"])


def text_model_revision(name: str, device: str) -> str:
    return revision_of(name, lambda: word_backbone(name, device))
