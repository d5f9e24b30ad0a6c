"""The label model: EM for the rows' labels and the rules' accuracies (Dawid and Skene, 1979).

A ridge regression on the features takes part as one more labelling function.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import Claim
from semiprior.features.kinds import TableFeatures
from semiprior.inference.proportions import TINY
from semiprior.models.votes import LabelMatrix, VoteModel
from semiprior.weak.accuracy import AccuracyPosterior, view_redundancy
from semiprior.weak.class_prior import PosteriorRegulariser
from semiprior.weak.ridge import LeaveOutRidge, LinearDiscriminant, ridge_basis
from semiprior.weak.states import (
    best_states,
    held_states,
    neighbour_kappa,
    predicted_states,
    shown_states,
    with_marginals,
)

_ROUNDS = 4  # with the class prior enforced
_FREE_ROUNDS, _MIXTURE_STEPS = 3, 8  # without it, to look for clusters in the ridge's predictions
_MOSTLY_REDUNDANT = 0.5  # past this, the ridge leaves out the columns that hold votes
# Where nothing can check the ridge, this much goes to π on rows with a vote, so it overrules none.
_UNCHECKED_SMOOTHING = 0.5
_SHARPNESS = 2.0  # the ridge learns from the logits times this
_BROAD_ROWS = 20.0  # there, a rule's rows count as about so many, since they err together
_USUAL_WEIGHT = 1.5  # a vote of this weight gives its row most of a weight of 1
_UNCOVERED_WEIGHT, _LABELLED_WEIGHT = 0.1, 3.0
# The effective sample size of the checks on a rule, whose rows are alike; and on a column of votes.
_MOST_CHECKS, _MOST_CHECKS_OF_A_COLUMN = 15.0, 300.0

# Clusters overrule the class prior only if neighbours agree by this κ. Below the second, give up.
_CLEAR_KAPPA, _HOPELESS_KAPPA = 0.8, 0.55
# To change a share by more than the first, they must disagree at most the second times as often.
_SAME_SHARE, _CLEARER = 0.15, 0.9
# How much of the rules' accuracy they may cost. A table's columns have clusters that mean nothing.
_MOST_LOSS, _MOST_LOSS_IN_TEXT = 0.005, 0.03
_ROWS_OF_A_RULE = 15.0  # in that accuracy, a rule counts in full from about so many rows


@dataclass(frozen=True)
class LabelEstimate:
    """Every row's logits, and what was learnt of the hints.

    Attributes:
        precisions: For each rule of thumb, how often it is thought to be right.
        reliability: How far the descriptions can be relied on, from 0 to 1.
        is_clustered: Whether clear clusters overruled the class prior.
        accuracy: A guess at how often a model of the logits is right, if they do not show that.
        confusions: For each of the judgements, P(answer | truth).
    """

    logits: Tensor
    trust: VoteModel | None = None
    precisions: Tensor = torch.empty(0)
    reliability: float = 0.0
    is_clustered: bool = False
    accuracy: float | None = None
    confusions: tuple[Tensor, ...] = ()


class LabelModel:
    """The EM on one dataset."""

    def __init__(self, data: Dataset, regularise: PosteriorRegulariser) -> None:
        self._data, self._layout, self._regularise = data, data.space.layout, regularise
        votes, labels = data.hints.votes, shown_states(data)
        self._matrix = matrix = LabelMatrix(votes)
        base = matrix.chances(regularise.proportions.expand(len(data), -1))
        self._overlaps = matrix.overlaps(base, len(data))
        # A text, or a column of answers, is a view of the label in any case.
        by_rule = zip(votes, data.hints.readings, strict=True)
        are_views = [r.has_text or (r.are_ballots and len(c.tables) > 1) for c, r in by_rule]
        redundancy = view_redundancy(data)
        self._redundancies = [1.0 if is_view else redundancy for is_view in are_views]
        self._smoothing = torch.zeros_like(labels)
        smoothing = _UNCHECKED_SMOOTHING * (1 - max(self._redundancies))
        for claim in votes:
            for span in claim.spans:
                self._smoothing[claim.rows, span] = smoothing
        self._stated = torch.tensor([claim.rule.belief or torch.nan for claim in votes])
        self._is_labelled = torch.cat([claim.is_settled(labels) for claim in votes])
        self._accuracy = accuracy = AccuracyPosterior(matrix, base, len(data))
        self._evidence = accuracy.log_likelihood(matrix.chances(labels), self._is_labelled.float())
        # Where a share is expected, that corrects a rule which claims too many rows.
        is_open = torch.tensor([not regularise.is_expected[c.spans[0]].any() for c in votes])
        self._evidence += is_open.unsqueeze(1) * accuracy.coverage_penalty

    def start(self) -> LabelEstimate:
        """The estimate with the rules weighed by the labels alone."""
        prior = self._regularise.base.expand(len(self._data), -1)
        estimate = self._weighed(LabelEstimate(prior), 0.0)
        return replace(estimate, logits=self._voted(estimate, prior))

    def refined(self, estimate: LabelEstimate, prior: Tensor, ridge_weight: float) -> LabelEstimate:
        """The estimate after EM. `prior` has the logits before any vote."""
        data, estimate = self._data, replace(estimate, logits=self._voted(estimate, prior))
        left_out = data.hints.ballots if max(self._redundancies) > _MOSTLY_REDUNDANT else ()
        basis = ridge_basis(data, left_out) if ridge_weight else torch.empty(len(data), 0)
        for _ in range(_ROUNDS):
            estimate = self._round(estimate, prior, basis, ridge_weight)
        free = replace(estimate, is_clustered=True)
        for _ in range(_FREE_ROUNDS):
            free = self._round(free, prior, basis, ridge_weight)
            if not ridge_weight or neighbour_kappa(data, self._answers(free)) < _HOPELESS_KAPPA:
                return estimate
        is_better = _clusters_win(data, self._matrix, self._answers(estimate), self._answers(free))
        return free if is_better else estimate

    def row_weights(self, estimate: LabelEstimate) -> Tensor:
        """How much the votes tell of each row, from 0 to 1."""
        assert estimate.trust is not None
        matrix, best = self._matrix, torch.zeros(len(self._data))
        breadths = 1 + torch.tensor(matrix.sizes) / _BROAD_ROWS
        by_rule = torch.tensor(estimate.trust.weights) / breadths
        best.scatter_reduce_(0, matrix.rows, by_rule[matrix.rules], "amax")
        return 1 - (-best / _USUAL_WEIGHT).exp()

    def _round(
        self, estimate: LabelEstimate, prior: Tensor, basis: Tensor, ridge_weight: float
    ) -> LabelEstimate:
        data, layout, regularise = self._data, self._layout, self._regularise
        states = held_states(data, _SHARPNESS * estimate.logits)
        weights = self.row_weights(estimate).clamp(min=_UNCOVERED_WEIGHT)
        weights[data.labelled] = _LABELLED_WEIGHT
        ridge = LeaveOutRidge(basis, states, weights)
        scores = ridge.leave_one_out()
        if estimate.is_clustered:
            for _ in range(_MIXTURE_STEPS):
                lda = LinearDiscriminant.of(scores, states, torch.ones(len(data)), layout)
                shares = states.mean(0).clamp(min=1 / len(data)) / regularise.proportions
                logits = unvoted = prior + self._change(ridge_weight * lda(scores) + shares.log())
                states = held_states(data, self._voted(estimate, logits))
        else:
            lda = LinearDiscriminant.of(scores, states, weights, layout)
            unvoted = regularise(logits := prior + self._change(ridge_weight * lda(scores)))

        def left_out(rows: Tensor) -> Tensor:
            return layout.logits(ridge_weight * lda.slopes * (ridge.leave_out(rows) - scores[rows]))

        estimate = self._weighed(estimate, self._leave_rule_out(estimate, unvoted, left_out))
        logits = self._voted(estimate, logits)
        return replace(estimate, logits=logits if estimate.is_clustered else regularise(logits))

    def _change(self, log_ratios: Tensor) -> Tensor:
        """What to add to the base logits, to multiply each state's odds by these ratios."""
        proportions = self._regularise.proportions
        scores = proportions.log() + log_ratios
        if self._smoothing.any():
            states = self._layout.log_theta(self._layout.logits(scores)).exp()
            smoothed = states.lerp(proportions, self._smoothing)
            scores = smoothed.clamp(min=torch.finfo(smoothed.dtype).tiny).log()  # some underflow
        return with_marginals(self._data, scores) - self._regularise.base

    def _leave_rule_out(
        self, estimate: LabelEstimate, unvoted: Tensor, left_out: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """The evidence on each rule from the other rules, and from the rows that it leaves alone.

        A ridge that had learnt from a keyword's rows would only repeat its rule. `left_out` gives
        the change of some rows' logits, had it not learnt from them.
        """
        assert estimate.trust is not None
        matrix, readings = self._matrix, self._data.hints.readings
        voted, chances, counts = self._voted(estimate, unvoted), [], []
        weights = matrix.with_copies(estimate.trust.of_votes(matrix), self._overlaps)
        for claim, own, reading, redundancy in zip(
            matrix.votes, weights.split(matrix.sizes), readings, self._redundancies, strict=True
        ):
            rows, is_column = claim.rows, reading.are_ballots
            logits = voted[rows] if is_column or not len(rows) else voted[rows] + left_out(rows)
            chances.append((self._log_odds(claim, logits) - own).sigmoid().float())
            most = _MOST_CHECKS_OF_A_COLUMN if is_column else _MOST_CHECKS
            counts.append(torch.full((len(rows),), redundancy / (1 + len(rows) / most)))
        is_open = ~self._is_labelled
        return self._accuracy.log_likelihood(torch.cat(chances), torch.cat(counts) * is_open)

    def _log_odds(self, claim: Claim, logits: Tensor) -> Tensor:
        """The log-odds that a claim holds, from the logits of its own rows."""
        if not len(logits):
            return torch.empty(0)
        alone = replace(claim, rows=torch.arange(len(logits)))
        chances = alone.chance(predicted_states(self._data, logits, claim.rows))
        return chances.double().clamp(TINY, 1 - TINY).logit()

    def _weighed(self, estimate: LabelEstimate, evidence: Tensor | float) -> LabelEstimate:
        precisions, weights = self._accuracy.estimate(self._evidence + evidence)
        weights = torch.where(self._stated.isnan(), weights, self._stated.logit().clamp(min=0))
        votes = VoteModel(weights.tolist(), self._overlaps)
        return replace(estimate, trust=votes, precisions=precisions)

    def _voted(self, estimate: LabelEstimate, logits: Tensor) -> Tensor:
        assert estimate.trust is not None
        return logits + estimate.trust.logits(self._matrix, self._layout, logits)

    def _answers(self, estimate: LabelEstimate) -> Tensor:
        return best_states(self._layout, held_states(self._data, estimate.logits))


def _clusters_win(data: Dataset, matrix: LabelMatrix, held: Tensor, free: Tensor) -> bool:
    """Whether the answers without the class prior, `free`, may replace those `held` to it."""
    most_apart = 1 - _CLEAR_KAPPA
    if ((free.sum(0) + 1) / (held.sum(0) + 1)).log().abs().max() > _SAME_SHARE:
        most_apart = min(most_apart, _CLEARER * (1 - neighbour_kappa(data, held)))
    has_text = isinstance(data.x, TableFeatures) and data.x.terms is not None
    loss = _mean_accuracy(matrix, held) - _mean_accuracy(matrix, free)
    suits_rules = loss <= (_MOST_LOSS_IN_TEXT if has_text else _MOST_LOSS)
    return suits_rules and 1 - neighbour_kappa(data, free) <= most_apart


def _mean_accuracy(matrix: LabelMatrix, answers: Tensor) -> float:
    sizes = torch.tensor(matrix.sizes).float()
    weights = 1 / (sizes + _ROWS_OF_A_RULE)
    return float(weights @ matrix.totals(matrix.chances(answers)) / (weights @ sizes + TINY))
