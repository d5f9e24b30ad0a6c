"""A dataset with its hints turned into evidence, which any learner can take."""

import torch

from semiprior.data.dataset import Dataset
from semiprior.evidence.soft_labels import SoftLabels
from semiprior.models.votes import VoteModel
from semiprior.weak.pooled import Pooled
from semiprior.weak.pooling import POOLING
from semiprior.weak.states import margins


def pooled_hints(data: Dataset) -> Pooled:
    """It reads these rows' labels and no others, so each fold has its own."""
    return data.once("pooled hints", lambda: POOLING(data))


def trust_in_votes(data: Dataset) -> VoteModel | None:
    return pooled_hints(data).trust if data.hints.has_learnt_votes else None


def informed(data: Dataset) -> Dataset:
    if not data.hints or not len(data.unlabelled):
        return data

    def make() -> Dataset:
        pooled = pooled_hints(data)
        targets = data.space.targets(data.belief(pooled.logits))
        mean = base = targets.mean(0)
        if data.space.has_inputs:  # then π need not obey the rules on any one row
            base = data.space.targets(data.belief(data.space.scores_of(mean).expand_as(targets)))
        # Only a clear guess is doubted, or the commonest value would win every close call.
        doubts = POOLING.doubt(pooled) * margins(data, pooled.logits)
        return _with_guesses(data, targets.lerp(base, doubts.unsqueeze(1)), mean)

    return data.once("informed", make)


def as_if_informed(data: Dataset) -> Dataset:
    """With the sizes of `informed(data)` and none of its work, for counting costs."""
    if not data.hints or not len(data.unlabelled):
        return data
    return _with_guesses(data, data.proportions.expand(len(data), -1), data.proportions)


def _with_guesses(data: Dataset, targets: torch.Tensor, mean: torch.Tensor) -> Dataset:
    is_guessed = torch.zeros(len(data), dtype=torch.bool)
    is_guessed[data.unlabelled] = data.hints.are_on_rows
    return data.with_evidence(SoftLabels(targets, is_guessed, mean))
