"""Finding the rules that overrule a model's unconstrained predictions."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.theory import Rule
from semiprior.logic.core.truth import NO, Assignments, truths
from semiprior.rules import Rules

_MOST_LINES = 15


def unconstrained_mode(rules: Rules, logits: Tensor, known: Assignments) -> Assignments:
    """Each label's own likeliest value, beside the inputs and the labels that are known."""
    assignments, slices = known.copy(), rules.slices
    for at, column in enumerate(rules.theory.declared):
        if column.is_label:
            own = logits[:, slices[column.name]]
            best = own[:, 0] > 0 if column.is_yes_no else torch.argmax(own, 1)
            assignments[:, at] = np.where(known[:, at] == UNKNOWN, best.numpy(), known[:, at])
    return assignments


def overruling(rules: Rules, own: Assignments, ruled: Assignments) -> list[list[Rule]]:
    """For each row, the rules that the network's own labels break and the prediction obeys."""
    theory = rules.theory
    formulas = [rule.formula for rule in theory.rules]
    is_mended = (truths(theory, formulas, own) == NO) & (truths(theory, formulas, ruled) != NO)
    return [[theory.rules[at] for at in np.flatnonzero(row)] for row in is_mended.T]


@dataclass(frozen=True)
class BusyLine:
    line: int
    rule: str
    share: float


def busiest_lines(by_row: list[list[Rule]]) -> list[BusyLine]:
    """The statements that overrule the network on the largest shares of rows."""
    counts = Counter(
        line for row in by_row for line in {(r.place.line, r.place.quote): None for r in row}
    )
    return [BusyLine(*line, rows / len(by_row)) for line, rows in counts.most_common(_MOST_LINES)]
