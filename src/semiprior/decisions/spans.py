"""Span F1: a span is right if its start, its end and its kind all are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.tagged.schemes import Span, TagScheme
from semiprior.decisions.metrics import Measured


@dataclass(frozen=True)
class KindScore:
    """One kind's scores. `spans` counts the true ones. With nothing to count, a figure is 0."""

    f1: float
    precision: float
    recall: float
    spans: int

    @classmethod
    def of(cls, right: int, predicted: int, true: int) -> "KindScore":
        f1 = 2 * right / max(predicted + true, 1)
        return cls(f1, right / max(predicted, 1), right / max(true, 1), true)


@dataclass(frozen=True)
class SpanScores:
    """Span precision, recall and F1, of the sentences that have all their tags.

    Attributes:
        standard_error: That of `f1`.
        accuracy: The share of the sentences in which every span is right.
    """

    rows: int
    f1: float
    standard_error: float
    precision: float
    recall: float
    accuracy: float
    kinds: dict[str, KindScore]


@dataclass(frozen=True)
class Matches:
    """Each sentence's predicted spans and its true ones."""

    pairs: list[tuple[set[Span], set[Span]]]

    @classmethod
    def of(
        cls, scheme: TagScheme, predicted: Sequence[Sequence[str]], truth: Sequence[Sequence[str]]
    ) -> "Matches":
        pairs = zip(predicted, truth, strict=True)
        return cls([({*scheme.spans(ours)}, {*scheme.spans(true)}) for ours, true in pairs])

    @property
    def counts(self) -> Tensor:
        """(sentences, 3): the spans that are right, predicted and true."""
        counts = [(len(ours & true), len(ours), len(true)) for ours, true in self.pairs]
        return torch.tensor(counts, dtype=torch.float64).view(-1, 3)

    def scores(self) -> SpanScores:
        right = Counter(span.kind for ours, true in self.pairs for span in ours & true)
        found = Counter(span.kind for ours, _ in self.pairs for span in ours)
        wanted = Counter(span.kind for _, true in self.pairs for span in true)
        whole = KindScore.of(right.total(), found.total(), wanted.total())
        return SpanScores(
            len(self.pairs),
            whole.f1,
            span_f1(self.counts, torch.arange(len(self.pairs))).error,
            whole.precision,
            whole.recall,
            sum(ours == true for ours, true in self.pairs) / len(self.pairs),
            {k: KindScore.of(right[k], found[k], wanted[k]) for k in sorted(found | wanted)},
        )


def span_f1(counts: Tensor, groups: Tensor, weight: Tensor | float = 1.0) -> Measured:
    """From `Matches.counts`. A sentence's spans vary together, and so do a group's sentences."""
    right, sizes = 2 * counts[:, 0] * weight, counts[:, 1:].sum(1) * weight
    total = sizes.sum().clamp(min=1e-12)
    value, counted = right.sum() / total, (sizes > 0).double() * weight
    least_influence = float((counted / counted.sum()).square().sum()) if counted.any() else 1.0
    return Measured(float(value), (right - value * sizes) / total, groups, least_influence)
