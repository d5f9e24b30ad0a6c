"""A model from positives alone: rows that are known to have a value, and rows that may."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Metric
from semiprior.errors import DataError
from semiprior.learners.contrast import PseudoNegatives
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.learners.methods import Choice
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.evaluation import EvaluationSet, Graded, HeldOut
from semiprior.selection.final import Selection, select
from semiprior.selection.nested import JUDGE, with_estimate
from semiprior.selection.plan import FitBudget, Plan
from semiprior.selection.prevalence import depletion, with_expected_shares
from semiprior.selection.splits import Folds
from semiprior.selection.verdict import Verdict
from semiprior.training.run import Run

_UNKNOWABLE = (
    "No row is known to lack the value, so nothing can check the precision, or that the labelled "
    "rows are typical of those that have it. Recall holds if they are."
)
_BOUND = (
    "Its share of the unlabelled rows is taken as {share:.1%}, the most that they allow. If even "
    "the likeliest rows often lack it, the true share is lower, and the probabilities and all "
    "figures but recall are too high. Give the share with `expect`, or label a random sample."
)


def positive_states(data: Dataset) -> dict[int, int]:
    """For each column whose labels show one of its two values, that state."""
    layout = data.space.layout
    seen = layout.one_hot(data.known).any(0).split(layout.sizes)
    by_column = zip(layout.label_columns.tolist(), seen, strict=True)
    found = {at: int(each[1]) for at, each in by_column if each.tolist() in ([0, 1], [1, 0])}
    if not found:
        raise DataError(
            "--sampling positives needs a label with two values, of which the rows show only one. "
            "If the other means no label, name it with --unknown. If both are known, give "
            "--sampling by-class."
        )
    return found


@dataclass(frozen=True)
class Positives:
    """Learns the positives against the unlabelled rows, and then moves the logits to their share.

    Attributes:
        caution: In choosing among bounds on the share, each counts as so many standard errors
            higher. The least of many noisy ones would else be too low.
        slopes: Those tried for the logits.
    """

    pseudo_negatives: PseudoNegatives = PseudoNegatives()
    steps: int = 450
    fewest_rows: int = 10
    caution: float = 4.0
    least_recall: float = 0.1
    slopes: tuple[float, ...] = (0.5, 0.7, 1.0, 1.3, 1.7, 2.2, 3.0, 4.0)
    rounds: int = 40

    def __call__(self, data: Dataset, config: FitConfig, metric: Metric, run: Run) -> Selection:
        states, data = positive_states(data), with_expected_shares(data)
        if min(len(data.labelled), len(data) - len(data.labelled)) < self.fewest_rows:
            raise DataError(
                f"--sampling positives takes {self.fewest_rows} positives and as many other rows."
            )
        if data.hints:
            warnings.warn(
                "with --sampling positives, no hint is used but a value's `expect`.", stacklevel=4
            )
        run.reseed("stand-ins")
        filled, places = self.pseudo_negatives(data, states)
        method = "auto" if config.choice.method == "auto" else "supervised"
        config = replace(
            config, choice=Choice(method, config.choice.output, 0), steps=config.steps or self.steps
        )
        if not (splits := Folds(enough_rows=np.inf).splits(filled, run)):
            raise DataError("too few positives, or groups of them, can be held out. Label more.")
        plan = Plan(default_learners(filled, config), splits, is_parallel=config.are_built_in(data))
        validation = cross_fit(plan, filled, run)
        judge = replace(JUDGE, budget=FitBudget(stacked_rows=(300, len(filled))))
        network, verdict, held_out, _ = select(validation, metric, run, judge)
        assert held_out is not None
        rows = places[held_out.positions]
        is_given = data.space.labels(data.known[rows]) != UNKNOWN
        shares, is_bound = self._shares(data, states, rows, held_out.logits)
        slope, bias = self._calibration(data, shares, rows, held_out.logits)
        network.weights *= slope
        network.bias = slope * network.bias + bias
        logits = slope * held_out.logits + bias

        caveats = [_UNKNOWABLE, *[_BOUND.format(share=max(shares.values()))] * is_bound]
        if is_bound and len(data.rules.labels) == 1:
            ((state, share),), (name,) = shares.items(), data.rules.labels
            value = (data.form.spellings if data.form else data.rules.values)[name][state]
            caveats += depletion(data, f"{name} = {value}", share, len(data.labelled))
        verdict = Verdict("needed", chosen=verdict.chosen, uses_unlabelled=True, caveats=caveats)
        if len(data.rules.labels) > 1 or is_given.sum() < judge.fewest_rows:
            reason = f"positives can score only a single label, and it takes {judge.fewest_rows}"
            return Selection(
                network,
                replace(verdict, conclusion="untested", reason=reason),
                HeldOut(rows, logits),
            )
        return Selection(network, *_judged(verdict, data, metric, shares, rows, logits, is_bound))

    def _shares(
        self, data: Dataset, states: dict[int, int], rows: Tensor, logits: Tensor
    ) -> tuple[dict[int, float], bool]:
        """By state, among the unlabelled rows; and whether any is only a bound."""
        layout = data.space.layout
        known = layout.probabilities(data.space.marginals(data.proportions))
        told = {name for each in data.evidence for name in getattr(each, "by_label", {})}
        told = told or ({*data.rules.labels} if data.proportions_sample_size else set())
        chances, shares = _states(data, rows, logits), {}
        for at, first in zip(layout.label_columns.tolist(), layout.first_states, strict=True):
            if at in states:
                state, is_given = first + states[at], data.known[rows, at] != UNKNOWN
                is_told = data.rules.names[at] in told
                shares[state] = (
                    float(known[state]) if is_told else self._bound(chances[:, state], is_given)
                )
        return shares, any(data.rules.names[at] not in told for at in states)

    def _bound(self, chances: Tensor, is_given: Tensor) -> float:
        """Above any threshold, the unlabelled rows' share is at least the true share times the
        positives'. The bound is tightest at the top, where it is least certain too.
        """
        positives, others = chances[is_given].sort(descending=True).values, chances[~is_given]
        if not len(positives) or not len(others):
            return 0.5
        found = len(positives) - torch.searchsorted(positives.flip(0), positives)
        above = len(others) - torch.searchsorted(others.sort().values, positives) + 1
        recall = found / (len(positives) + 1)
        ratios = above / (len(others) + 1) / recall
        errors = ((1 - recall) / found + 1 / above).sqrt()
        cautious = (ratios * (1 + self.caution * errors)).where(
            recall >= self.least_recall, torch.inf
        )
        return float(ratios[cautious.argmin()].clamp(max=0.95))

    def _calibration(
        self, data: Dataset, shares: dict[int, float], rows: Tensor, logits: Tensor
    ) -> tuple[float, Tensor]:
        """The slope under which the positives are likeliest, and the bias that meets the shares."""
        layout, at = data.space.layout, list(shares)
        wanted, is_given = torch.tensor([*shares.values()]), layout.one_hot(data.known[rows])[:, at]
        others = ~is_given / (~is_given).sum(0).clamp(min=1)
        found = []
        for slope in self.slopes:
            pushes = torch.zeros(layout.states)
            for _ in range(self.rounds):
                chances = _states(data, rows, slope * logits + layout.logits(pushes))[:, at]
                present = (others * chances).sum(0)
                pushes[at] += data.space.damping * (wanted.logit(1e-6) - present.logit(1e-6))
            # The odds that a row is among the labelled ones are as its probability.
            odds = (chances * is_given.sum(0) / (~is_given).sum(0) / wanted).clamp(min=1e-4)
            fit = float((odds.log() * is_given - odds.log1p()).sum())
            found.append((fit, slope, layout.logits(pushes)))
        return max(found, key=lambda each: each[0])[1:]


def _states(data: Dataset, rows: Tensor, logits: Tensor) -> Tensor:
    space = data.space
    return space.layout.probabilities(space.marginals(space.targets(data.belief(logits, rows))))


def _judged(
    verdict: Verdict,
    data: Dataset,
    metric: Metric,
    shares: dict[int, float],
    rows: Tensor,
    logits: Tensor,
    is_bound: bool,
) -> tuple[Verdict, HeldOut]:
    """The negatives are the unlabelled rows less their share of the positives, so each positive
    is scored twice: once as it is, and once as a negative, with its weight taken away.
    """
    ((state, share),) = shares.items()
    is_given = data.space.is_known(data.known[rows])[:, 0]
    given, others = is_given.nonzero()[:, 0], (~is_given).nonzero()[:, 0]
    at, own = torch.cat([given, given, others]), data.design.weights(rows[given]) / len(given)
    supposed = torch.where(torch.arange(len(at)) < len(given), state, 1 - state).unsqueeze(1)

    def evaluation(share: float) -> EvaluationSet:
        weight = torch.cat([share * own, -share * own, torch.full((len(others),), 1 / len(others))])
        return EvaluationSet(data, metric, rows[at], weight, supposed)

    answers = evaluation(share).answers(logits[at])
    score = evaluation(share).score(answers)
    verdict = with_estimate(verdict, evaluation(share), answers)
    # The true share may well be half its bound.
    doubt = (score - evaluation(share / 2).score(answers)).value if is_bound else 0.0
    error = float(np.hypot(score.error, doubt))
    estimate = (
        float(np.clip(score.value, 0, 1))
        if metric.name not in ("cost", "log-loss")
        else score.value
    )
    verdict = replace(verdict, rows=len(given), estimate=estimate, estimate_error=error)
    return verdict, HeldOut(rows, logits, Graded(evaluation(share), logits[at]))
