"""Encoded features of tables, images and other arrays, each with its metric. None reads a label."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from semiprior.features.entities import EntityIndex
from semiprior.features.graph import Graph
from semiprior.features.images import are_images, oriented_gradients
from semiprior.features.neighbours import root_mean_square, spaced
from semiprior.inference.cores import Cache

Thing = TypeVar("Thing")

_LEAST_KEPT = 0.9  # rows that make up this share of their source reuse its graph
_SAMPLE_ROWS, _RANGE_QUANTILES = 5000, (0.001, 0.999)
_LEAST_CHANGE, _LEAST_RANGE = 1e-3, 0.5


@dataclass(frozen=True, eq=False)
class Features:
    """Arrays of any shape, for the user's own network.

    Attributes:
        source: The features that these are rows of, and which rows.
        device: Where graphs and closed-form models are computed. The values stay on the host.
    """

    values: Tensor
    source: tuple[Self, Tensor] | None = field(default=None, kw_only=True, repr=False)
    device: torch.device = field(default=torch.device("cpu"), kw_only=True)
    _cache: Cache = field(default_factory=Cache, init=False, repr=False)

    def take(self, rows: Tensor) -> Self:
        is_most = len(rows) >= _LEAST_KEPT * len(self.values)
        return replace(self, values=self.values[rows], source=(self, rows) if is_most else None)

    def for_models(self, rows: Tensor) -> Tensor:
        """These rows, as a fitted model takes them."""
        return self.values[rows]

    def points(self) -> Tensor:
        """The rows as vectors of about unit variance, among which to look for neighbours."""
        return _standardised(self.values.flatten(1))

    @property
    def graph(self) -> Graph:
        return self._graph("plain", lambda x: Graph.of(x.points().to(x.device)))

    @property
    def whitened_graph(self) -> Graph:
        return self._graph("whitened", lambda x: x.graph.whitened(x.points().to(x.device)))

    def shared(self, key: object, make: Callable[[Self], Thing]) -> tuple[Thing, Tensor]:
        """What `make` gives for the source, which is asked once; and where these rows lie in it."""
        if self.source is None:
            return self._cache.once(key, lambda: make(self)), torch.arange(len(self.values))
        made, rows = self.source[0].shared(key, make)
        return made, rows[self.source[1]]

    def _graph(self, kind: str, make: Callable[[Self], Graph]) -> Graph:
        if self.source is None:
            return self.shared(kind, make)[0]
        return self._cache.once(kind, lambda: Graph.among(*self.shared(kind, make)))


class ImageFeatures(Features):
    """Small images, which are compared by their oriented gradients."""

    def points(self) -> Tensor:
        return _standardised(oriented_gradients(self.values))


class Slot(NamedTuple):
    """A column of images, the labels that it shows, and where its vector lies in a row."""

    name: str
    labels: list[str]
    span: range


@dataclass(frozen=True, eq=False)
class TableFeatures(Features):
    """Standardised columns.

    Attributes:
        scales: Sets of a factor for each column, among which a learner may choose.
        terms: The numbers of each row's words and pairs of words, padded with 0. A model is
            given them after the columns, and most leave them unread.
        levels: So many of their first columns each hold the number of a category.
        is_picture: Whether a row is one picture's embedding, and nothing else.
        is_text: Likewise one text's. Its encoder has made the metric, so it has no other scale.
    """

    scales: tuple[Tensor, ...] = ()
    terms: Tensor | None = None
    levels: int = 0
    slots: tuple[Slot, ...] = ()
    entities: EntityIndex | None = None
    is_picture: bool = False
    is_text: bool = False

    @classmethod
    def of(cls, values: Tensor, units: Tensor | None) -> "TableFeatures":
        """Features with candidate scalings: standard, by range, and in their own `units`.

        Ranges tame the columns that are mostly constant, and units suit pixels and embeddings.
        """
        sample = spaced(values, _SAMPLE_ROWS)
        deviations = sample.std(0, correction=0)
        ends = np.quantile(sample.numpy(), _RANGE_QUANTILES, axis=0)
        low, high = torch.from_numpy(ends).float()
        ranges = (high - low + deviations).clamp(min=_LEAST_RANGE)
        scales = [torch.ones_like(deviations), 1 / ranges]
        if units is not None:
            scales.append(units * (deviations > 0))
        is_seen = values.any(0)  # a network's weights for any other column are only noise
        return cls(values, tuple(is_seen * x / root_mean_square(deviations * x) for x in scales))

    @property
    def level_numbers(self) -> Tensor:
        return (self.values if self.terms is None else self.terms)[:, : self.levels].long()

    def take(self, rows: Tensor) -> Self:
        return replace(super().take(rows), terms=None if self.terms is None else self.terms[rows])

    def for_models(self, rows: Tensor) -> Tensor:
        values = self.values[rows]
        return values if self.terms is None else torch.cat([values, self.terms[rows]], 1)

    def points(self) -> Tensor:
        return self.values

    def scaled(self, number: int) -> "TableFeatures":
        """The table times one of its scales. Every fold that asks for it shares one graph."""

        def make() -> TableFeatures:
            source = self.source and (self.source[0].scaled(number), self.source[1])
            changes = (self.scales[number] - 1).abs()
            if not source and (changes * self.values.any(0)).max() < _LEAST_CHANGE:
                source = self, torch.arange(len(self.values))
            return TableFeatures(
                self.values * self.scales[number],
                is_text=self.is_text,
                source=source,
                device=self.device,
            )

        return self._cache.once(number, make)


def features_of(values: Tensor, *, is_table: bool, units: Tensor | None = None) -> Features:
    if are_images(values):
        return ImageFeatures(values)
    return TableFeatures.of(values, units) if is_table else Features(values)


def _standardised(vectors: Tensor) -> Tensor:
    centred = vectors - vectors.mean(0)
    return centred / root_mean_square(centred)
