"""The datasets that learners are given: what every task's shares, and classification's."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from semiprior.data.design import SamplingDesign
from semiprior.data.labels import LabelForm
from semiprior.data.row_stream import RowStream
from semiprior.evidence.evidence import Evidence
from semiprior.evidence.hints import Hints
from semiprior.evidence.labels import Labels
from semiprior.features.kinds import Features
from semiprior.features.patterns import firsts_of
from semiprior.inference.cores import Cache
from semiprior.inference.label_space import Belief, LabelSpace
from semiprior.rules import Rules

Thing = TypeVar("Thing")

_FEWEST_GROUPS = 20
# The share of labelled rows whose class must occur twice. With one row for each class, every
# held-out row is of a class that training lacks.
_LEAST_REPEATED = 0.3


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseDataset(ABC):
    """Rows of any task, as cross-validation and checkpoints need them.

    Attributes:
        groups: A number for each row. Rows that share one are held out together.
    """

    groups: Tensor | None = None
    design: SamplingDesign = SamplingDesign()
    _cache: Cache = field(default_factory=Cache, init=False, repr=False)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Tensor) -> Self:
        """The rows at these positions."""

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """The features and targets, by which a checkpoint knows its fit."""

    @property
    @abstractmethod
    def labelled(self) -> Tensor:
        """The positions of the rows with some label."""

    @property
    def cells(self) -> int:
        """How many numbers `take` copies."""
        return len(self)

    @property
    def strata(self) -> Tensor | None:
        """Each labelled row's stratum, for the folds. None if no row can be spared."""
        return torch.zeros_like(self.labelled)

    @property
    def labelled_part(self) -> Self:
        return self._part(self.labelled)

    def once(self, key: object, make: Callable[[], Thing]) -> Thing:
        """What `make` gives for these rows, cached for the next learner that asks."""
        return self._cache.once(key, make)

    def made(self, thing: object) -> bool:
        """Whether `once` gave it, so that it depends on no other rows."""
        return self._cache.holds(thing)

    def _metadata(self, rows: Tensor) -> dict[str, Any]:
        groups = None if self.groups is None else self.groups[rows]
        return {"groups": groups, "design": self.design.take(rows)}

    def _part(self, rows: Tensor) -> Self:
        # The labelled rows are among the supervised ones, so their number tells the parts apart.
        if len(rows) == len(self):
            return self
        return self.once(("part", len(rows)), lambda: self.take(rows))


@dataclass(frozen=True, eq=False)
class Dataset(BaseDataset):
    """Features for classification, and all that is known about the rows' labels.

    Attributes:
        evidence: The `Labels` first. A later kind has the last word on π.
        form: How the user spelt the labels, for messages.
        hints: Weak supervision that has yet to be weighed. `WeaklySupervised` makes it evidence.
        stream: All the labelled rows, if these are only some of them.
    """

    space: LabelSpace
    x: Features
    evidence: tuple[Evidence, ...]
    form: LabelForm | None = None
    hints: Hints = Hints()
    stream: RowStream | None = None

    def __len__(self) -> int:
        return len(self.x.values)

    def take(self, rows: Tensor) -> Self:
        return replace(
            self,
            x=self.x.take(rows),
            evidence=tuple(each.take(rows) for each in self.evidence),
            hints=self.hints.take(rows, len(self)),
            stream=self.stream and self.stream.take(rows, self.labelled),
            **self._metadata(rows),
        )

    def tensors(self) -> dict[str, Tensor]:
        tensors = {"features": self.x.values}
        for each in self.evidence:
            tensors |= each.tensors()
        return tensors

    @property
    def cells(self) -> int:
        return self.x.values.numel()

    @property
    def strata(self) -> Tensor | None:
        answers = self.space.answers(self.known[self.labelled])
        classes = answers.unique(dim=0, return_inverse=True)[1]
        repeated = (classes.bincount()[classes] > 1).float().mean()
        return None if len(self.rules.labels) == 1 and repeated < _LEAST_REPEATED else classes

    def with_evidence(self, *more: Evidence) -> "Dataset":
        return replace(self, evidence=(*self.evidence, *more))

    def one_per_group(self, rows: Tensor) -> Tensor:
        """Positions among these rows. Leave-one-out on them is not fooled by near copies.

        A few large groups are no copies, and too few to tune on: then it is all the rows.
        """
        firsts = torch.arange(len(rows)) if self.groups is None else firsts_of(self.groups[rows])
        return firsts if len(firsts) >= _FEWEST_GROUPS else torch.arange(len(rows))

    @property
    def rules(self) -> Rules:
        return self.space.rules

    @property
    def known(self) -> Tensor:
        """Each row's inputs and gold labels, with −1 for unknown."""
        labels = self.evidence[0]
        assert isinstance(labels, Labels)
        return labels.known

    @cached_property
    def inputs(self) -> Tensor:
        """What a prediction may use of `known`."""
        return self.space.inputs(self.known, torch.empty(len(self), 0))

    @cached_property
    def labelled(self) -> Tensor:
        """The rows with some gold label."""
        return self._covered_by([each for each in self.evidence if each.is_gold])

    @cached_property
    def supervised(self) -> Tensor:
        """The rows with evidence of any kind."""
        return self._covered_by([*self.evidence])

    @cached_property
    def unlabelled(self) -> Tensor:
        """The rows that lack some label. A partly labelled row is in `labelled` too."""
        return (~self.space.is_known(self.known).all(1)).nonzero()[:, 0]

    @cached_property
    def blank(self) -> Tensor:
        """The rows with no gold label at all."""
        rows = torch.arange(len(self))
        return rows[~torch.isin(rows, self.labelled)]

    @property
    def supervised_part(self) -> "Dataset":
        return self._part(self.supervised)

    @cached_property
    def proportions(self) -> Tensor:
        """π: the mean target of all rows, as far as the evidence tells."""
        proportions = self.space.observed(self.known[:0]).proportions()
        for each in self.evidence:
            proportions = each.proportions(self.space, proportions)
        return proportions

    @property
    def proportions_sample_size(self) -> int:
        """How many rows' worth is known of π from elsewhere. With 0, it is the labelled rows'."""
        return min((each.sample_size for each in self.evidence if each.sample_size), default=0)

    @cached_property
    def targets(self) -> Tensor:
        """For each supervised row, all its evidence pooled with π."""
        return self.pooled(self.proportions.repeat(len(self.supervised), 1), self.supervised)

    @cached_property
    def base_logits(self) -> Tensor:
        """The logits of a model that sees no features."""
        return self.space.logits(self.proportions, len(self.supervised))

    def pooled(self, targets: Tensor, rows: Tensor, *, only_gold: bool = False) -> Tensor:
        """These rows' targets in the light of their evidence. It changes `targets` in place."""
        for each in sorted(self.evidence, key=lambda each: each.is_gold):
            at = each.covers(rows).nonzero()[:, 0]
            if len(at) and (each.is_gold or not only_gold):
                targets[at] = each.update(self.space, targets[at], self.inputs[rows[at]], rows[at])
        return targets

    def belief(self, logits: Tensor, rows: Tensor | slice = slice(None)) -> Belief:
        return self.space.belief(logits, self.inputs[rows])

    def _covered_by(self, evidence: list[Evidence]) -> Tensor:
        rows = torch.arange(len(self))
        return rows[torch.stack([each.covers(rows) for each in evidence]).any(0)]
