"""Out-of-fold predictions: each fold's models' outputs for the rows that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, Protocol

import torch
from torch import Tensor

from semiprior.data.dataset import BaseDataset, Dataset
from semiprior.models.votes import LabelMatrix, VoteModel
from semiprior.selection.splits import Split
from semiprior.training.loop import outputs_of
from semiprior.weak.informed import trust_in_votes

# Two members that no learner fits: the task's baseline, and what the rules of thumb add.
BASE: Final = "base rates"
VOTES: Final = "rules of thumb"


class Baseline(Protocol):
    """What a fold's training rows give without any learner."""

    def outputs(self, data: Any, rows: Tensor, learnt: list[Tensor]) -> dict[str, Tensor]:
        """Under `BASE` at least. `learnt` are the learners' outputs for these rows."""


@dataclass(frozen=True)
class BaseRates:
    """Classification's baseline: the class priors, and the votes of the rules of thumb."""

    proportions: Tensor
    logits: Tensor
    votes: VoteModel | None = None

    @classmethod
    def of(cls, data: Dataset) -> "BaseRates":
        return cls(data.proportions, data.base_logits, trust_in_votes(data))

    def outputs(self, data: Dataset, rows: Tensor, learnt: list[Tensor]) -> dict[str, Tensor]:
        found = {BASE: self.logits.expand(len(rows), -1)}
        if self.votes:
            matrix = LabelMatrix(data.hints.take(rows, len(data)).votes)
            found[VOTES] = self.votes.logits(matrix, data.space.layout, torch.stack(learnt).mean(0))
        return found


def logits_for(model: torch.nn.Module, data: Dataset, rows: Tensor) -> Tensor:
    return outputs_of(model, data.x.for_models(rows))


@dataclass(frozen=True)
class Fold:
    """The models that were fitted on one split, and their `outputs` for its held-out rows."""

    split: Split
    models: dict[str, Any]
    outputs: dict[str, Tensor]
    baseline: Any

    def of_learners(self, names: Sequence[str]) -> "Fold":
        return replace(self, models={name: self.models[name] for name in names})


@dataclass(frozen=True)
class OutOfFold:
    """The folds' outputs, joined.

    Attributes:
        rows, numbers: The held-out rows' positions, and the number of each one's fold.
        outputs: For each learner by name, for `BASE`, and for `VOTES` if there are any.
        informed: The learners that were trained on soft labels from weak supervision.
    """

    folds: list[Fold]
    rows: Tensor
    numbers: Tensor
    outputs: dict[str, Tensor]
    informed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: BaseDataset, folds: list[Fold], informed: frozenset[str]) -> "OutOfFold":
        parts: dict[str, list[Tensor]] = {}
        for fold in folds:
            own = {name: fold.outputs[name] for name in fold.models}
            own |= fold.baseline.outputs(data, fold.split.held_out, [*own.values()])
            for name, outputs in own.items():
                parts.setdefault(name, []).append(outputs)
        held_out = [fold.split.held_out for fold in folds]
        numbers = torch.cat([torch.full_like(part, at) for at, part in enumerate(held_out)])
        joined = {name: torch.cat(each) for name, each in parts.items()}
        return cls(folds, torch.cat(held_out), numbers, joined, informed)

    def among(self, at: Tensor) -> "OutOfFold":
        outputs = {name: each[at] for name, each in self.outputs.items()}
        return replace(self, rows=self.rows[at], numbers=self.numbers[at], outputs=outputs)

    @property
    def names(self) -> list[str]:
        """The learners' names. Of those that gave the very same models, only the first counts."""
        by_models: dict[tuple, str] = {}
        for name in self.folds[0].models:
            by_models.setdefault(tuple(fold.models[name] for fold in self.folds), name)
        return list(by_models.values())

    @property
    def parts(self) -> Tensor:
        """For each row, its part in nested evaluation: its fold, or a half of the only one."""
        if len(self.numbers.unique()) > 1:
            return self.numbers
        return torch.arange(len(self.numbers)) % 2
