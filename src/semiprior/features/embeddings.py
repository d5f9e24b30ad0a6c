"""Pretrained embeddings of columns of text, or of pictures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.errors import DataError, SemipriorError
from semiprior.features import backbones, embedding_cache
from semiprior.features.backbones import folder_of, pinned, revision_of
from semiprior.features.languages import are_foreign
from semiprior.features.text_models import (
    ENGLISH_MODEL,
    LANGUAGES,
    MEASURED_IN_INT8,
    MULTILINGUAL_MODEL,
    TRIAL_TEXTS,
    chosen_model,
    languages_of,
    parts_of,
    prompt_of,
)
from semiprior.features.transformer_files import TransformerFiles
from semiprior.features.words import texts_of
from semiprior.io.distinct import cell_texts
from semiprior.io.pictures import content_of, picture_at
from semiprior.progress import Progress

Medium = Literal["text", "image"]

UNREADABLE_LENGTH = 1e-3
_PROBED, _PROBE_TOLERANCE = 32, 0.05
_MOST_ROUNDING = 0.17  # of the vectors' spread, which adds 3% to their variance
_BATCH = {"text": 256, "image": 16}


class _CachedVectors(NamedTuple):
    """The vectors under their keys in the cache, each row's code, and each code's key."""

    vectors: dict[bytes, np.ndarray]
    codes: np.ndarray
    keys: dict[int, bytes]
    probe: bytes


@dataclass(frozen=True)
class Pretrained:
    """A model on the hub, at the commit `revision`, or in a folder. `+` joins several of either.

    Attributes:
        crops: Whether it is shown only a picture's centre.
        prompts: For each of the joined models, what goes before a text.
        quantised: Whether it computes in 8-bit integers, which changes its vectors a little.
    """

    medium: Medium
    name: str
    revision: str = ""
    crops: bool = False
    prompts: Sequence[str] = ()
    quantised: bool = False

    @classmethod
    def for_texts(cls, name: str, texts: Sequence[str], device: str) -> "Pretrained":
        """The model that `name` stands for on these texts, pinned and with its prompts."""
        model = cls("text", chosen_model(name, texts)).at_a_revision(device)
        model = replace(model, prompts=[prompt_of(each.name, each.folder) for each in model.parts])
        return replace(model, quantised=device == "cpu" and all(map(_bears_int8, model.parts)))

    @property
    def parts(self) -> list["Pretrained"]:
        names = parts_of(self.name)
        revisions, prompts = (
            [*each, *[""] * len(names)] for each in (self.revision.split("+"), self.prompts)
        )
        return [
            replace(self, name=name, revision=revision, prompts=[prompt])
            for name, revision, prompt in zip(names, revisions, prompts, strict=False)
        ]

    @property
    def folder(self) -> Path | None:
        return folder_of(pinned(self.name, self.revision))

    def at_a_revision(self, device: str) -> "Pretrained":
        """The model pinned to its revision in the local cache, unless it has its own."""
        found = [x.revision or revision_of(x.name, partial(x.backbone, device)) for x in self.parts]
        return replace(self, revision="+".join(found) if any(found) else "")

    def backbone(self, device: str) -> backbones.Backbone:
        name = pinned(self.name, self.revision)
        if self.medium == "text":
            return backbones.text_backbone(name, device, "".join(self.prompts), self.quantised)
        return backbones.image_backbone(name, device, self.crops)

    def keys_for(self, contents: Iterable[bytes]) -> list[bytes]:
        is_whole = self.medium == "image" and not self.crops
        way = b"whole\0" if is_whole else "".join(self.prompts).encode()
        way, name = b"8 bits\0" * self.quantised + way, pinned(self.name, self.revision)
        return embedding_cache.keys_for(name, (way + each for each in contents))


@dataclass(frozen=True)
class Embedder:
    """Computes embeddings in batches, through the cache, to which it adds if it `stores`."""

    device: str = "cpu"
    verbose: bool = False
    stores: bool = True

    def vectors(
        self, frame: pd.DataFrame, name: str, model: Pretrained, rows: np.ndarray
    ) -> tuple[NDArray[np.float32], list[float]]:
        """A unit vector for each of these rows, or NaNs for an empty cell. And the probe."""
        found = [self._of_part(frame, name, part, rows) for part in model.parts]
        vectors = np.hstack([each for each, _ in found]) / np.float32(len(found) ** 0.5)
        return vectors, [number for _, probe in found for number in probe]

    def _of_part(
        self, frame: pd.DataFrame, name: str, model: Pretrained, rows: np.ndarray
    ) -> tuple[NDArray[np.float32], list[float]]:
        found, codes, keys, probe = self.by_key(frame, name, model, rows)
        table = np.full((codes.max(initial=-1) + 2, len(found[probe])), np.nan, np.float32)
        for code, key in keys.items():
            table[code] = found[key]
        table /= np.linalg.norm(table, axis=1, keepdims=True).clip(min=1e-12)
        return table[codes], (found[probe] / np.linalg.norm(found[probe]))[:_PROBED].tolist()

    def by_key(
        self, frame: pd.DataFrame, name: str, model: Pretrained, rows: np.ndarray
    ) -> "_CachedVectors":
        codes, texts = cell_texts(frame[name].iloc[rows])
        items: dict[int, Any] = {code: text for code, text in enumerate(texts) if text}
        if (medium := model.medium) == "image":
            first = dict(zip(codes[::-1], rows[::-1], strict=True))
            items = {code: picture_at(frame, name, first[code]) for code in items}
        contents = map(str.encode if medium == "text" else content_of, items.values())
        probe, *keys = model.keys_for(chain([f"\0{medium} probe".encode()], contents))
        found = embedding_cache.fetch([*keys, probe])
        wanted = {
            key: item for key, item in zip(keys, items.values(), strict=True) if key not in found
        }
        if probe not in found:
            wanted[probe] = backbones.PROBE
        if wanted:
            # Storing a single new text, as a service gets them, takes longer than embedding it.
            is_lone = len(rows) == 1 and probe in found
            found |= replace(self, stores=self.stores and not is_lone)._embed(wanted, name, model)
        return _CachedVectors(found, codes, dict(zip(items, keys, strict=True)), probe)

    def _embed(
        self, items: dict[bytes, Any], name: str, model: Pretrained
    ) -> dict[bytes, np.ndarray]:
        found: dict[bytes, np.ndarray] = {}
        # Texts of like length waste least on padding.
        keys, size = sorted(items, key=lambda key: len(str(items[key]))), _BATCH[model.medium]
        title = f"Embedding `{name}` by {Path(model.name).name}"
        with Progress(title, len(keys), show=self.verbose) as progress:
            backbone = model.backbone(self.device)
            for batch in (keys[start : start + size] for start in range(0, len(keys), size)):
                vectors = backbone([items[key] for key in batch]).astype(np.float32)
                found |= (new := dict(zip(batch, vectors, strict=True)))
                if self.stores:
                    embedding_cache.store(new)
                progress.advance(len(batch))
        return found


def _bears_int8(model: Pretrained) -> bool:
    """Whether quantising moves its vectors little. Some models have outliers that it would hurt."""
    if not TransformerFiles.of(model.folder):
        return False
    if model.name in MEASURED_IN_INT8:
        return True
    frame, rows = pd.DataFrame({"trial": TRIAL_TEXTS}), np.arange(len(TRIAL_TEXTS))
    exact, rounded = (
        Embedder().vectors(frame, "trial", replace(model, quantised=each), rows)[0]
        for each in (False, True)
    )
    spread = np.linalg.norm(exact - exact.mean(0))
    return bool(np.linalg.norm(rounded - exact) <= _MOST_ROUNDING * spread)


@dataclass(frozen=True)
class Embedded:
    """A column's embedding, centred and scaled as a whole. An empty cell counts as the mean.

    Attributes:
        scale: Joined models each have their own, so that they count alike. It is then a list.
        probe: The start of the vector that the model gave a fixed text or picture.
        revision, crops, prompts, quantised: As in `Pretrained`.
        languages: Those that the model is trusted with. If empty, all.
    """

    name: str
    medium: Medium
    model: str
    mean: list[float]
    scale: float | list[float]
    probe: Sequence[float] = ()
    revision: str = ""
    crops: bool = False
    prompts: Sequence[str] = ()
    languages: Sequence[str] = ()
    quantised: bool = False

    @property
    def pretrained(self) -> Pretrained:
        own = self.revision, self.crops, self.prompts, self.quantised
        return Pretrained(self.medium, self.model, *own)

    @property
    def width(self) -> int:
        return len(self.mean)

    @classmethod
    def alike(
        cls,
        names: Sequence[str],
        model: Pretrained,
        frame: pd.DataFrame,
        rows: np.ndarray,
        embedder: Embedder,
    ) -> list["Embedded"]:
        """Fit to these rows of some columns, which then share one centre and scale."""
        means, scales, probes = [], [], []
        for part in model.parts:
            found = [embedder.vectors(frame, name, part, rows) for name in names]
            present = [vectors[~np.isnan(vectors[:, 0])] for vectors, _ in found]
            for name in (name for name, own in zip(names, present, strict=True) if not len(own)):
                raise DataError(
                    f"the {model.medium} column `{name}` is empty. Fill it in, or ignore it."
                )
            pooled = np.vstack(present) / np.float32(len(model.parts) ** 0.5)
            deviation = float(np.sqrt(pooled.var(axis=0).mean()))
            means += pooled.mean(axis=0).tolist()
            scales += [deviation if deviation > 1e-6 else 1.0] * pooled.shape[1]
            probes += found[0][1]
        scale = scales if len(model.parts) > 1 else scales[0]
        described = model.medium, located(model.name), means, scale, probes, model.revision
        how: dict[str, Any] = {"prompts": model.prompts, "quantised": model.quantised}
        return [cls(name, *described, **how) for name in names]

    @classmethod
    def of_text(
        cls, name: str, model: str, frame: pd.DataFrame, rows: np.ndarray, embedder: Embedder
    ) -> "Embedded":
        texts = texts_of(frame, name, rows)
        chosen = Pretrained.for_texts(model, texts, embedder.device)
        (found,) = cls.alike([name], chosen, frame, rows, embedder)
        folders = [part.folder for part in chosen.parts]
        return replace(found, languages=languages_of(chosen.name, folders, texts))

    def encoded(self, frame: pd.DataFrame, rows: np.ndarray, embedder: Embedder) -> np.ndarray:
        mean, scale = self._moments
        return np.nan_to_num((self._vectors(frame, rows, embedder) - mean) / scale)

    def check_model(self) -> None:
        """Refuse a pretrained model that is no longer the one that was fitted with."""
        self._vectors(pd.DataFrame({self.name: []}), np.arange(0), Embedder())

    @cached_property
    def _moments(self) -> list[np.ndarray]:
        return [np.array(each, np.float32) for each in (self.mean, self.scale)]

    def _vectors(self, frame: pd.DataFrame, rows: np.ndarray, embedder: Embedder) -> np.ndarray:
        model = self.pretrained.at_a_revision(embedder.device)
        vectors, probe = embedder.vectors(frame, self.name, model, rows)
        if vectors.shape[1] != self.width or probes_differ(self.probe, probe):
            raise SemipriorError(
                f"`{self.model}` is not the {self.medium} model that `{self.name}` was fitted "
                f"with. Name that one with --{self.medium}-model, or fit again."
            )
        return vectors

    def are_unreadable(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row, whether its text is in none of the `languages`."""
        if not self.languages:
            return np.zeros(len(frame), bool)
        codes, texts = cell_texts(frame[self.name])
        return are_foreign(texts, self.languages)[codes]

    def __str__(self) -> str:
        if self.model == MULTILINGUAL_MODEL:
            return "prose, by a multilingual model"
        return "prose" if self.medium == "text" else "pictures"


def probes_differ(stored: Sequence[float], probe: Sequence[float]) -> bool:
    if not stored or len(probe) != len(stored):
        return bool(stored)
    change = np.linalg.norm(np.subtract(probe, stored))
    return bool(change > _PROBE_TOLERANCE * np.linalg.norm(stored))


def located(model: str) -> str:
    """The model's name, or a folder's absolute path, so that it is found from anywhere."""
    return "+".join(str(Path(x).resolve()) if Path(x).is_dir() else x for x in parts_of(model))


def text_vectors(
    texts: Iterable[str | None], model: str = ENGLISH_MODEL, *, quantised: bool = True
) -> NDArray[np.float32]:
    """The unit vectors that a classifier reads these texts as, or NaNs for an empty one.

    `model` is the classifier's, which `semiprior export` names. The default is that for English.
    A text that is too long for it is cut into pieces, and has their mean. One that a default model
    cannot read has a length of 0.001, by which an exported model knows it. Unless `quantised`, they
    are computed in floats, as for a classifier that was fitted on a GPU or by an earlier release.
    """
    frame = pd.DataFrame({"text": [*texts]}, dtype=object)
    rows = np.arange(len(frame))
    cells = texts_of(frame, "text", rows)
    pretrained = Pretrained.for_texts(model, cells, "cpu")
    pretrained = replace(pretrained, quantised=quantised and pretrained.quantised)
    vectors = Embedder().vectors(frame, "text", pretrained, rows)[0]
    if languages := LANGUAGES.get(pretrained.name):
        vectors[are_foreign(cells, languages)] *= UNREADABLE_LENGTH
    return vectors
