"""A first guess at the values' shares, for want of any that are expected or seen."""

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset


def guessed_shares(data: Dataset, evenness: float, named: float) -> Tensor:
    """For each state: its share of the votes to the power `evenness`, which tames a broad rule.

    Descriptions leave the values equal, and have the say `named` beside the votes.
    """
    layout, columns = data.space.layout, data.rules.theory.declared
    # Of several yes/no labels, a row seldom has many.
    flags = sum(column.is_yes_no for column in columns if column.is_label)
    even = layout.probabilities(torch.full((layout.width,), 1 / max(flags, 2)))

    votes = _rows_voted(data)
    is_silent, cast = votes == 0, layout.totals(votes)
    # The values that no rule speaks for share the rows that are left.
    rest = (len(data) - cast).clamp(min=1) / layout.totals(is_silent.float())
    by_votes = torch.where(is_silent, rest, votes) ** evenness
    guess = torch.where(cast > 0, by_votes ** (1 - named) * even**named, even)
    return guess / layout.totals(guess)


def _rows_voted(data: Dataset) -> Tensor:
    voted = torch.zeros(len(data), data.space.layout.states)
    for claim in data.hints.votes:
        for span, leads in zip(claim.spans, claim.leads(), strict=True):
            voted[claim.rows, span] = voted[claim.rows, span].maximum(leads[claim.cases])
    return voted.sum(0)
