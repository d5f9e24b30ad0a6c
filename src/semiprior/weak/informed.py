"""From the hints to soft labels: first the class prior, then descriptions, votes and judgements."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.data.dataset import Dataset
from semiprior.evidence.soft_labels import SoftLabels
from semiprior.models.votes import VoteModel
from semiprior.weak import descriptions
from semiprior.weak.class_prior import PosteriorRegulariser
from semiprior.weak.dawid_skene import judged
from semiprior.weak.label_model import LabelEstimate, LabelModel
from semiprior.weak.prototypes import prototype_logits
from semiprior.weak.states import best_states, held_states, predicted_states

_PRIOR_ROWS = 5.0  # the descriptions' reliability starts as sure as so many labels would make it
# Beside descriptions this reliable the ridge regression adds nothing. Below, it comes back quickly.
_AMPLE_RELIABILITY, _FADING_POWER = 0.55, 3.0
_CONTRARY_KAPPA = -0.1
# EM ends too sure of itself: less so where the rows form clear clusters or descriptions decide.
_SMOOTHING, _SMOOTHING_IF_CLEAR = 0.3, 0.02
_TOLERANCE = 0.06  # of a share, in deviations of one row


def pooled_hints(data: Dataset) -> LabelEstimate:
    """What the hints say together. It reads only these rows' labels, so each fold has its own."""
    return data.once("pooled hints", lambda: _estimate(data))


def trust_in_votes(data: Dataset) -> VoteModel | None:
    return pooled_hints(data).trust if data.hints.has_learnt_votes else None


def informed(data: Dataset) -> Dataset:
    """The dataset with soft labels from its hints, which any learner can take."""
    if not data.hints or not len(data.unlabelled):
        return data
    return data.once("informed", lambda: _with_targets(data, *_soft_labels(data)))


def as_if_informed(data: Dataset) -> Dataset:
    """A dataset with the sizes of `informed(data)` and none of its work, for counting costs."""
    if not data.hints or not len(data.unlabelled):
        return data
    return _with_targets(data, data.proportions.expand(len(data), -1), data.proportions)


def _with_targets(data: Dataset, targets: Tensor, mean: Tensor) -> Dataset:
    has_target = torch.zeros(len(data), dtype=torch.bool)
    has_target[data.unlabelled] = data.hints.are_on_rows
    return data.with_evidence(SoftLabels(targets, has_target, mean))


def _soft_labels(data: Dataset) -> tuple[Tensor, Tensor]:
    """Each row's targets, with label smoothing towards π; and π."""
    estimate, space = pooled_hints(data), data.space
    targets = space.targets(data.belief(estimate.logits))
    mean = base = targets.mean(0)
    if space.has_inputs:  # then π need not obey the rules on any one row
        base = space.targets(data.belief(space.scores_of(mean).expand_as(targets)))
    is_clear = (
        estimate.trust is None
        or estimate.is_clustered
        or estimate.reliability >= _AMPLE_RELIABILITY
    )
    # A close call is smoothed less, or the commonest value would win every one.
    smoothing = (_SMOOTHING_IF_CLEAR if is_clear else _SMOOTHING) * _margins(data, estimate.logits)
    return targets.lerp(base, smoothing.unsqueeze(1)), mean


def _margins(data: Dataset, logits: Tensor) -> Tensor:
    """For each row, by how much a label's best state leads the next, on average."""
    groups = data.space.layout.grouped(predicted_states(data, logits))
    best = torch.cat([pad(group, (0, 1)).topk(2).values for group in groups], 1)
    return (best[..., 0] - best[..., 1]).mean(1)


def without_shares(data: Dataset) -> Dataset:
    if not data.hints.shares:
        return data
    return data.once("without shares", lambda: replace(data, hints=replace(data.hints, shares=())))


def _estimate(data: Dataset) -> LabelEstimate:
    if data.hints.shares and data.hints.are_on_rows:
        # Shares that the other hints meet by themselves could only disturb them.
        free = pooled_hints(without_shares(data))
        states = held_states(data, free.logits)
        gaps = ((float(claim.chance(states).mean()) - x, x) for claim, x in data.hints.shares)
        if all(gap**2 <= _TOLERANCE**2 * share * (1 - share) for gap, share in gaps):
            return free
    relevance = descriptions.description_relevance(data)
    regularise = PosteriorRegulariser(data, relevance)
    estimate = _by_rules(data, regularise, relevance)
    return judged(data, regularise, estimate) if data.hints.judgements else estimate


def _by_rules(data: Dataset, regularise: PosteriorRegulariser, relevance: float) -> LabelEstimate:
    """What the descriptions, the rules of thumb and the shares say."""
    prior = regularise.base.expand(len(data), -1)
    model = LabelModel(data, regularise) if data.hints.votes else None
    estimate = model.start() if model else LabelEstimate(prior)
    reliability = 0.0
    if data.hints.descriptions is not None:
        reliability = _reliability(data, regularise.proportions, estimate, model, relevance)
        estimate = replace(estimate, reliability=reliability)
    if not len(data.unlabelled) or (model is None and data.hints.descriptions is None):
        return estimate
    if model and 0 < reliability < _AMPLE_RELIABILITY:
        # A name is weaker evidence than rules are, and must not turn their meaning round.
        voted = model.refined(replace(estimate, reliability=0.0), prior, 1.0)
        states, every = held_states(data, voted.logits), torch.ones(len(data))
        if (
            descriptions.description_kappa(data, regularise.proportions, states, every)
            < _CONTRARY_KAPPA
        ):
            return voted
    if data.hints.descriptions is not None:
        described, accuracy = prototype_logits(data, regularise, reliability)
        if model is None:
            return replace(estimate, logits=described, accuracy=accuracy)
        # Beside rules they are one more labelling function, whose accuracy is their reliability.
        noise = 1 - min(reliability, descriptions.MOST_RELEVANCE)
        ratios = predicted_states(data, described) / regularise.proportions
        prior = prior + data.space.layout.logits(ratios.lerp(torch.ones(()), noise).log())
    assert model is not None
    ridge_weight = 1 - min(reliability / _AMPLE_RELIABILITY, 1) ** _FADING_POWER
    return model.refined(estimate, prior, ridge_weight)


def _reliability(
    data: Dataset,
    proportions: Tensor,
    estimate: LabelEstimate,
    model: LabelModel | None,
    relevance: float,
) -> float:
    """The descriptions' reliability. Votes may be noise, so only labels can bring it down."""
    states = held_states(data, estimate.logits)
    prior = relevance if model else max(relevance, descriptions.FULL_RELIABILITY)
    if model and (weights := model.row_weights(estimate)).any():
        voted = best_states(data.space.layout, states)
        prior = max(prior, descriptions.description_kappa(data, proportions, voted, weights))
    if not (labelled := len(data.labelled)):
        return prior
    weights = torch.zeros(len(data)).index_fill(0, data.labelled, 1)
    by_labels = max(descriptions.description_kappa(data, proportions, states, weights), 0)
    return (_PRIOR_ROWS * prior + labelled * by_labels) / (_PRIOR_ROWS + labelled)
