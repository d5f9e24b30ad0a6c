"""`fit --engine ray`: workers embed the texts and pictures, and the fit finds them in its cache."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from semiprior.cli.engine import Engine
from semiprior.cli.task import Task
from semiprior.data.source import Shard
from semiprior.errors import SemipriorError
from semiprior.features import embedding_cache
from semiprior.features.backbones import NO_MODEL
from semiprior.features.embeddings import Embedder, Pretrained
from semiprior.io.titles import with_titles
from semiprior.progress import Progress


def embed_ahead(task: Task, table: Path, engine: Engine) -> None:
    model = task.model
    texts = dict.fromkeys(
        [*(model.text or ()), *(task.rules.knowledge.texts if task.rules else ())]
    )
    columns = [(name, Pretrained("text", model.text_model)) for name in texts]
    columns += [(name, Pretrained("image", model.image_model)) for name in model.image or ()]
    columns = [(name, each.at_a_revision("cpu")) for name, each in columns if each.name != NO_MODEL]
    if not columns:
        raise SemipriorError(
            "`fit` uses --engine ray to embed --text and --image, and has neither. Leave it out."
        )
    held, source = task.features.index.to_numpy(), task.drawn.source if task.drawn else None
    rows = sum(task.drawn.counts) if task.drawn else len(held)
    with engine.cluster() as cluster, Progress("Embedding", rows) as progress:
        for count, vectors in cluster.map(partial(_Worker, columns, held, source), table):
            embedding_cache.store(vectors)
            progress.advance(count)


@dataclass(frozen=True)
class _Worker:
    """It embeds the rows that `fit` holds, and those with labels that it will stream."""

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
