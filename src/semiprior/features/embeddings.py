"""Pretrained embeddings of columns of text, or of paths to images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.errors import DataError, SemipriorError
from semiprior.features import backbones, embedding_cache
from semiprior.features.backbones import pinned, revision_of
from semiprior.io.distinct import cell_texts
from semiprior.io.provenance import provenance_of, row_name, table_name
from semiprior.progress import Progress

Medium = Literal["text", "image"]

_PROBED, _PROBE_TOLERANCE = 32, 0.05
_BATCH = {"text": 256, "image": 16}


class _CachedVectors(NamedTuple):
    """The vectors under their keys in the cache, each row's code, and each code's key."""

    vectors: dict[bytes, np.ndarray]
    codes: np.ndarray
    keys: dict[int, bytes]
    probe: bytes


@dataclass(frozen=True)
class Pretrained:
    """A model on the hub, at the commit `revision`, or in a folder.

    Attributes:
        crops: Whether it is shown only a picture's centre.
    """

    medium: Medium
    name: str
    revision: str = ""
    crops: bool = False

    def at_a_revision(self, device: str) -> "Pretrained":
        """The model pinned to its revision in the local cache, unless it has its own."""
        found = self.revision or revision_of(self.name, lambda: self.backbone(device))
        return replace(self, revision=found)

    def backbone(self, device: str) -> backbones.Backbone:
        name = pinned(self.name, self.revision)
        if self.medium == "text":
            return backbones.text_backbone(name, device)
        return backbones.image_backbone(name, device, self.crops)

    def keys_for(self, contents: Iterable[bytes]) -> list[bytes]:
        way = b"" if self.medium == "text" or self.crops else b"whole\0"
        return embedding_cache.keys_for(
            pinned(self.name, self.revision), (way + c for c in contents)
        )


@dataclass(frozen=True)
class Embedder:
    """Computes embeddings in batches, through the cache."""

    device: str = "cpu"
    verbose: bool = False

    def vectors(
        self, frame: pd.DataFrame, name: str, model: Pretrained, rows: np.ndarray
    ) -> tuple[NDArray[np.float32], list[float]]:
        """A unit vector for each of these rows, or NaNs for an empty cell. And the probe."""
        found, codes, keys, probe = self.by_key(frame, name, model, rows)
        width = len(found[next(iter(keys.values()))]) if keys else 1
        table = np.full((codes.max(initial=-1) + 2, width), np.nan, np.float32)
        for code, key in keys.items():
            table[code] = found[key]
        table /= np.linalg.norm(table, axis=1, keepdims=True).clip(min=1e-12)
        return table[codes], (found[probe] / np.linalg.norm(found[probe]))[:_PROBED].tolist()

    def by_key(
        self, frame: pd.DataFrame, name: str, model: Pretrained, rows: np.ndarray
    ) -> "_CachedVectors":
        codes, texts = cell_texts(frame[name].iloc[rows])
        items = {code: text for code, text in enumerate(texts) if text}
        if (medium := model.medium) == "image":
            first = dict(zip(codes[::-1], rows[::-1], strict=True))
            items = {code: _path(frame, first[code], text) for code, text in items.items()}
        read = str.encode if medium == "text" else lambda path: Path(path).read_bytes()
        keys = model.keys_for(map(read, items.values()))
        (probe,) = model.keys_for([f"\0{medium} probe".encode()])
        found = embedding_cache.fetch([*keys, probe])
        wanted = {
            key: item for key, item in zip(keys, items.values(), strict=True) if key not in found
        }
        if wanted or probe not in found:
            found |= self._embed(wanted | {probe: backbones.PROBE}, name, model)
        return _CachedVectors(found, codes, dict(zip(items, keys, strict=True)), probe)

    def _embed(
        self, items: dict[bytes, str], name: str, model: Pretrained
    ) -> dict[bytes, np.ndarray]:
        found: dict[bytes, np.ndarray] = {}
        # Texts of like length waste least on padding.
        keys, size = sorted(items, key=lambda key: len(items[key])), _BATCH[model.medium]
        with Progress(f"Embedding `{name}`", len(keys), show=self.verbose) as progress:
            backbone = model.backbone(self.device)
            for batch in (keys[start : start + size] for start in range(0, len(keys), size)):
                vectors = backbone([items[key] for key in batch]).astype(np.float32)
                found |= (new := dict(zip(batch, vectors, strict=True)))
                embedding_cache.store(new)
                progress.advance(len(batch))
        return found


@dataclass(frozen=True)
class Embedded:
    """A column's embedding, centred and scaled as a whole. An empty cell counts as the mean.

    Attributes:
        probe: The start of the vector that the model gave a fixed text or picture.
        revision, crops: As in `Pretrained`.
    """

    name: str
    medium: Medium
    model: str
    mean: list[float]
    scale: float
    probe: Sequence[float] = ()
    revision: str = ""
    crops: bool = False

    @property
    def width(self) -> int:
        return len(self.mean)

    @classmethod
    def of(
        cls, name: str, model: Pretrained, vectors: np.ndarray, probe: list[float]
    ) -> "Embedded":
        present = vectors[~np.isnan(vectors[:, 0])]
        if not len(present):
            raise DataError(
                f"the {model.medium} column `{name}` is empty. Fill it in, or ignore it."
            )
        scale = float(np.sqrt(present.var(axis=0).mean()))
        mean = present.mean(axis=0).tolist()
        scale = scale if scale > 1e-6 else 1
        return cls(name, model.medium, located(model.name), mean, scale, probe, model.revision)

    @classmethod
    def alike(
        cls,
        names: Sequence[str],
        model: Pretrained,
        found: Sequence[tuple[np.ndarray, list[float]]],
    ) -> list["Embedded"]:
        """Columns with one centre and scale, from the vectors and the probe of each."""
        each = [cls.of(name, model, *own) for name, own in zip(names, found, strict=True)]
        if len(each) == 1:
            return each
        pooled = cls.of("", model, np.vstack([own[0] for own in found]), found[0][1])
        return [replace(pooled, name=name) for name in names]

    def encoded(self, frame: pd.DataFrame, rows: np.ndarray, embedder: Embedder) -> np.ndarray:
        model = Pretrained(self.medium, self.model, self.revision, self.crops)
        vectors, probe = embedder.vectors(
            frame, self.name, model.at_a_revision(embedder.device), rows
        )
        if vectors.shape[1] not in (1, self.width) or probes_differ(self.probe, probe):
            raise SemipriorError(
                f"`{self.model}` is not the {self.medium} model that `{self.name}` was fitted "
                f"with. Name that one with --{self.medium}-model, or fit again."
            )
        return np.nan_to_num((vectors - np.array(self.mean, np.float32)) / np.float32(self.scale))

    def __str__(self) -> str:
        return "prose" if self.medium == "text" else "pictures"


def probes_differ(stored: Sequence[float], probe: Sequence[float]) -> bool:
    if not stored or len(probe) != len(stored):
        return bool(stored)
    change = np.linalg.norm(np.subtract(probe, stored))
    return bool(change > _PROBE_TOLERANCE * np.linalg.norm(stored))


def located(model: str) -> str:
    """The model's name, or a folder's absolute path, so that it is found from anywhere."""
    return str(Path(model).resolve()) if Path(model).is_dir() else model


def _path(frame: pd.DataFrame, row: int, text: str) -> str:
    """Find a picture's file: beside the table's file, or else from the current folder."""
    source = Path(provenance_of(frame).source)
    folder = source.parent
    for path in (folder / text, Path(text), folder / text.replace("\\", "/"), source / text):
        if path.is_file():
            return str(path)
    raise DataError(
        f"{table_name(frame)}, {row_name(frame, row)}: there is no file {folder / text}."
    )


def text_vectors(
    texts: Iterable[str | None], model: str = backbones.TEXT_MODEL
) -> NDArray[np.float32]:
    """The unit vectors that a classifier reads these texts as, or NaNs for an empty one.

    A text that is too long for the pretrained `model` is cut into pieces, and has their mean.
    """
    # With the probe, even empty texts show how wide a vector is.
    frame = pd.DataFrame({"text": [*texts, backbones.PROBE]})
    pretrained = Pretrained("text", model).at_a_revision("cpu")
    return Embedder().vectors(frame, "text", pretrained, np.arange(len(frame)))[0][:-1]
