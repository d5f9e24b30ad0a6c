"""What the models of each fold say of the rows that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.models.votes import LabelMatrix, VoteModel
from semiprior.selection.splits import Split

# No learner, but mixed in like one: the logits of a model that sees no features.
BASE = "base rates"
# Nor this: what the rules of thumb add on the rows where they apply.
VOTES = "rules of thumb"


@dataclass(frozen=True)
class Fold:
    """What was fitted on one split, and each model's `logits` for the held-out rows."""

    split: Split
    models: dict[str, nn.Module]
    logits: dict[str, Tensor]
    proportions: Tensor
    base_logits: Tensor
    trust: VoteModel | None = None

    def of_learners(self, names: Sequence[str]) -> "Fold":
        return replace(self, models={name: self.models[name] for name in names})


@dataclass(frozen=True)
class OutOfFold:
    """What each fold's models say of the rows that they have not seen.

    Attributes:
        rows: The held-out rows' positions.
        numbers: For each, its fold's.
        logits: For each learner by name, for `BASE`, and for `VOTES` if there are any.
        informed: The learners that were taught by guesses for the unlabelled rows.
    """

    folds: list[Fold]
    rows: Tensor
    numbers: Tensor
    logits: dict[str, Tensor]
    informed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: Dataset, folds: list[Fold], informed: frozenset[str]) -> "OutOfFold":
        logits: dict[str, list[Tensor]] = {}
        for fold in folds:
            rows = fold.split.held_out
            logits.setdefault(BASE, []).append(fold.base_logits.expand(len(rows), -1))
            for name in fold.models:
                logits.setdefault(name, []).append(fold.logits[name])
            if fold.trust:
                votes = LabelMatrix(data.hints.take(rows, len(data)).votes)
                usual = torch.stack([fold.logits[name] for name in fold.models]).mean(0)
                logits.setdefault(VOTES, []).append(
                    fold.trust.logits(votes, data.space.layout, usual)
                )
        held_out = [fold.split.held_out for fold in folds]
        numbers = torch.cat([torch.full_like(part, at) for at, part in enumerate(held_out)])
        joined = {name: torch.cat(parts) for name, parts in logits.items()}
        return cls(folds, torch.cat(held_out), numbers, joined, informed)

    def among(self, at: Tensor) -> "OutOfFold":
        logits = {name: each[at] for name, each in self.logits.items()}
        return replace(self, rows=self.rows[at], numbers=self.numbers[at], logits=logits)

    @property
    def names(self) -> list[str]:
        """The learners'. Of those that gave the very same models, only the first counts."""
        by_models: dict[tuple[nn.Module, ...], str] = {}
        for name in self.folds[0].models:
            by_models.setdefault(tuple(fold.models[name] for fold in self.folds), name)
        return list(by_models.values())
