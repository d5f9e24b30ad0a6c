"""Candidates tried on folds, and what they said about the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from semiprior.training.candidates import Candidate
from semiprior.training.folds import Fold
from semiprior.training.loop import Run, outputs_of
from semiprior.training.rows import Rows

# Not a candidate, but stacked like one: the logits of a model that sees no features.
BASE = "base rates"


@dataclass(frozen=True)
class Trials:
    """The outcome of cross-validation.

    Attributes:
        positions: The held-out rows.
        folds: For each, the number of its fold.
        logits: For each candidate by name, its logits for them.
        networks: For each candidate that is a network, the one trained for each fold.
    """

    positions: Tensor
    folds: Tensor
    logits: dict[str, Tensor]
    networks: dict[str, list[nn.Module]]

    def among(self, at: Tensor) -> "Trials":
        logits = {name: each[at] for name, each in self.logits.items()}
        return replace(self, positions=self.positions[at], folds=self.folds[at], logits=logits)


def try_out(rows: Rows, candidates: Sequence[Candidate], folds: list[Fold], run: Run) -> Trials:
    logits: dict[str, list[Tensor]] = {}
    networks: dict[str, list[nn.Module]] = {}
    for number, fold in enumerate(folds):
        training, features = rows.among(fold.training), rows.features[fold.held_out]
        logits.setdefault(BASE, []).append(training.base_logits.expand(len(features), -1))
        for candidate in candidates:
            model = candidate.fit(training, run, f"{candidate.name} fold {number}")
            logits.setdefault(candidate.name, []).append(outputs_of(model, features))
            if candidate.is_network:
                networks.setdefault(candidate.name, []).append(model)
    numbers = [torch.full_like(fold.held_out, number) for number, fold in enumerate(folds)]
    return Trials(
        torch.cat([fold.held_out for fold in folds]),
        torch.cat(numbers),
        {name: torch.cat(parts) for name, parts in logits.items()},
        networks,
    )
