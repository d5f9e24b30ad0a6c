"""Whether a table's columns are signs of one thing, or separate causes of it.

Sound rules on signs agree, so one that agrees with none is wrong. Sound rules on causes, such as
age and job, need not agree at all, and then only labels can judge them.
"""

from dataclasses import dataclass

import torch
from torch.nn.functional import normalize

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import Claim


@dataclass(frozen=True)
class Redundancy:
    """From 0 to 1, which it reaches where votes from different columns correlate by `ample`."""

    ample: float = 0.08
    most_columns: int = 20

    def __call__(self, data: Dataset) -> float:
        by_columns: dict[frozenset[str], list[Claim]] = {}
        for claim, reading in zip(data.hints.votes, data.hints.readings, strict=True):
            if len(claim.rows) and reading.columns:
                by_columns.setdefault(reading.columns, []).append(claim)
        groups = sorted(by_columns.values(), key=lambda own: -sum(len(c.rows) for c in own))
        groups, layout = groups[: self.most_columns], data.space.layout
        if len(groups) < 2:
            return 0.0
        scores = torch.zeros(len(groups), len(data), layout.states)
        for own, claims in zip(scores, groups, strict=True):
            for claim in claims:
                for span, leads in zip(claim.spans, claim.leads(), strict=True):
                    own[claim.rows, span] += (leads - leads.mean(1, keepdim=True))[claim.cases]
        directions = normalize((scores - scores.mean(1, keepdim=True)).flatten(1))
        ones, others = torch.triu_indices(len(groups), len(groups), 1)
        correlation = (directions @ directions.T)[ones, others].abs().mean()
        correlation -= (1 + 2 * len(ones) ** -0.5) * len(data) ** -0.5  # more than chance gives
        return float((correlation / self.ample).clamp(0, 1))
