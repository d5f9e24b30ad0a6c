"""Columns of images that each show their own labels, so that one network can read them all."""

from collections.abc import Sequence
from itertools import accumulate

from semiprior.data.features.columns import Feature
from semiprior.data.features.kinds import Slot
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
