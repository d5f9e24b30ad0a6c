"""Fitting the feature encoder, as the rules and the user's options have the columns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from semiprior.data.hints import descriptions_of
from semiprior.data.options import ReadOptions
from semiprior.errors import DataError, SemipriorError
from semiprior.features.arrays import as_frame
from semiprior.features.backbones import has_text_extra
from semiprior.features.columns import Feature, feature_of
from semiprior.features.embeddings import Embedded, Medium, Pretrained
from semiprior.features.encoder import Encoder
from semiprior.features.kinds import Slot
from semiprior.features.recognition import MARKS, TypeDetector
from semiprior.features.text_models import AUTO, NO_MODEL
from semiprior.features.words import Bag, Vocabulary, texts_of
from semiprior.io.provenance import require_columns
from semiprior.rules import Rules


def labels_by_image(images: Sequence[str], rules: Rules) -> dict[str, list[str]]:
    """Empty unless the labels, in order, fall into as many like groups as there are images."""
    labels, values = rules.labels, rules.values
    if len(images) < 2 or len(labels) % len(images):
        return {}
    size = len(labels) // len(images)
    if any(values[name] != values[labels[at % size]] for at, name in enumerate(labels)):
        return {}
    return {image: labels[at * size : (at + 1) * size] for at, image in enumerate(images)}


def slots_of(features: Sequence[Feature], by_image: dict[str, list[str]]) -> tuple[Slot, ...]:
    stops = accumulate(feature.width for feature in features)
    spans = {f.name: range(stop - f.width, stop) for f, stop in zip(features, stops, strict=True)}
    return tuple(Slot(image, labels, spans[image]) for image, labels in by_image.items())


def input_features(
    table: pd.DataFrame, names: Sequence[str], kinds: Mapping[str, str]
) -> dict[str, Feature]:
    """A number that the rules read is read once, so that they and the learners agree on it."""
    detector, found = TypeDetector(table), {}
    for name in names:
        if (kind := kinds.get(name, "number")) not in ("number", *MARKS):
            raise DataError(f"the rules take `{name}` as a number, so it cannot be read as {kind}.")
        found[name] = feature_of(table, name, detector.numerals(name, kind, takes_bounds=False))
    return found


def media_of(how: ReadOptions, rules: Rules | None) -> dict[Medium, tuple[list[str], str]]:
    media: dict[Medium, tuple[list[str], str]] = {"text": ([], AUTO)}
    media |= {medium: (list(names), model) for medium, names, model in how.media}
    names, model = media["text"]
    declared = rules.knowledge.texts if rules else ()
    return media | {"text": (list(dict.fromkeys([*names, *declared])), model)}


def labels_of_images(how: ReadOptions, rules: Rules) -> dict[str, list[str]]:
    images = [name for medium, names, _ in how.media if medium == "image" for name in names]
    return labels_by_image(images, rules)


def encoder_for(
    X: Any,
    counted: np.ndarray | None,
    rows: np.ndarray,
    how: ReadOptions,
    rules: Rules | None,
    inputs: Mapping[str, Feature],
    image_labels: Mapping[str, list[str]],
    *,
    is_named: bool,
) -> Encoder:
    table, media = as_frame(X), media_of(how, rules)
    ready = dict(inputs)
    for medium, (names, model) in media.items():
        require_columns(table, names, f"`{medium}` names")
        if not names:
            continue
        if medium == "text" and _by_words_alone(model):
            ready |= {name: _bag(table, name, rows, rules) for name in names}
            continue
        if medium == "text":
            ready |= {
                name: how.text_feature(name, model, table, rows, how.embedder) for name in names
            }
            continue
        pretrained = Pretrained(medium, model).at_a_revision(how.embedder.device)
        # Images that share a network are centred and scaled alike.
        for alike in [names] if image_labels else ([name] for name in names):
            found = Embedded.alike(alike, pretrained, table, rows, how.embedder)
            ready |= {each.name: each for each in found}
    if rules and rules.knowledge.descriptions and not media["text"][0]:
        warnings.warn("`about` needs a column of text, and is left unused.", stacklevel=4)
    columns = rules.knowledge.theory.declared if rules else ()
    choices = [c.name for c in columns if c.is_input and c.cuts is None and not c.is_yes_no]
    encoder = Encoder.for_table(
        X,
        how.owner,
        has_own_network=how.has_own_network,
        labels=[*(rules.outputs if rules and (how.rules or is_named) else ()), *how.ignored],
        kinds=dict.fromkeys(choices, "category") | dict(how.kinds),
        ready=ready,
        rows=counted,
    )
    if not how.has_own_network:
        encoder = encoder.with_levels(table if counted is None else table.iloc[counted])
    read = sorted(media["text"][0]) if how.words and not how.has_own_network else []
    vocabularies = (Vocabulary.of(name, texts_of(table, name, rows)) for name in read)
    return replace(encoder, vocabularies=tuple(each for each in vocabularies if each.terms))


def _by_words_alone(model: str) -> bool:
    if model.casefold() != NO_MODEL and not has_text_extra():
        raise SemipriorError(
            'a column of text needs the extra `text`: in a clone, pip install ".[text]". To learn '
            "from its words alone, which does far worse with few labels, give "
            '--text-model none (text_model="none" in Python).'
        )
    return model.casefold() == NO_MODEL


def _bag(table: pd.DataFrame, name: str, rows: np.ndarray, rules: Rules | None) -> Bag:
    descriptions = [text for each in descriptions_of(rules) for text in each] if rules else []
    return Bag.of(name, texts_of(table, name, rows), descriptions)
