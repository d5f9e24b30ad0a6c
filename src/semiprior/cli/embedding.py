"""`fit --engine ray`: workers embed the texts and pictures, and the fit finds them in its cache."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from semiprior.cli.engine import Engine
from semiprior.data.shards import Shard
from semiprior.data.source import TableSource
from semiprior.data.tagged.form import TagForm
from semiprior.data.tagged.vectors import HALF, WordEmbedder
from semiprior.errors import SemipriorError
from semiprior.estimators.tagger import SemiSupervisedTagger
from semiprior.features import embedding_cache
from semiprior.features.backbones import pinned
from semiprior.features.embeddings import Embedder, Pretrained, located
from semiprior.features.text_models import NO_MODEL
from semiprior.features.words import texts_of
from semiprior.io.locations import Location, paths_of
from semiprior.io.titles import with_titles
from semiprior.progress import Progress
from semiprior.tasks.fitted_tagger import text_model_revision
from semiprior.training.run import seed_from


def embed_ahead(model: Any, source: TableSource, table: Location, engine: Engine) -> None:
    held, subsample = source.X.index.to_numpy(), source.subsample
    rows, store = sum(subsample.counts) if subsample else len(held), embedding_cache.store
    if isinstance(model, SemiSupervisedTagger):
        read, name = (
            model.sentences_to_fit(source, seed_from(model.random_state)),
            located(str(model.text_model)),
        )
        embedder = WordEmbedder(pinned(name, text_model_revision(name, "cpu")), keeps=False)
        worker: Any = partial(_EmbeddingWords, embedder, read.form, held[read.used])
        store = partial(store, dtype=HALF)
    else:
        shard = subsample.source if subsample else None
        worker = partial(_Embedding, _columns(model, source), held, shard)
    with engine.cluster() as cluster, Progress("Embedding", rows) as progress:
        for count, vectors in cluster.map(worker, paths_of(table)[0]):
            store(vectors)
            progress.advance(count)


def _columns(model: Any, source: TableSource) -> list[tuple[str, Pretrained]]:
    declared = source.rules and (source.rules.linear or source.rules.knowledge)
    named = [*source.roles.text, *(declared.texts if declared else ())]
    columns, every = [], np.arange(len(source.X))
    for name in dict.fromkeys(named if model.text_model != NO_MODEL else ()):
        texts = texts_of(source.X, name, every)
        columns.append((name, Pretrained.for_texts(model.text_model, texts, "cpu")))
    for name in source.roles.image:
        columns.append((name, Pretrained("image", model.image_model).at_a_revision("cpu")))
    if not columns:
        raise SemipriorError(
            "`fit` uses --engine ray to embed --text and --image, and has neither. Leave it out."
        )
    return [(name, part) for name, each in columns for part in each.parts]


@dataclass(frozen=True)
class _EmbeddingWords:
    """A Ray worker that embeds the words of a tagger's training sentences."""

    embedder: WordEmbedder
    form: TagForm
    held: np.ndarray

    def __call__(self, frame: pd.DataFrame) -> tuple[int, dict[bytes, np.ndarray]]:
        texts = with_titles(frame, [self.form.text_name])[self.form.text_name]
        sentences = self.form.sentences(texts[frame.index.isin(self.held)])
        return len(frame), self.embedder.by_key([each.words for each in sentences])[1]


@dataclass(frozen=True)
class _Embedding:
    """A Ray worker that embeds the rows that `fit` will hold or stream."""

    columns: list[tuple[str, Pretrained]]
    held: np.ndarray
    source: Shard | None

    def __call__(self, frame: pd.DataFrame) -> tuple[int, dict[bytes, np.ndarray]]:
        is_wanted = frame.index.isin(self.held)
        if self.source:
            is_wanted |= self.source.codes(frame).any(axis=1)
        frame = with_titles(frame, [name for name, *_ in self.columns])
        vectors: dict[bytes, np.ndarray] = {}
        for name, model in self.columns:
            found = Embedder().by_key(frame, name, model, np.flatnonzero(is_wanted))
            vectors |= found.vectors
        return len(frame), vectors
