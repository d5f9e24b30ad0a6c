"""Positive-unlabelled learning (Elkan and Noto, 2008): some rows are known to have a value.

Positives are learnt against unlabelled rows as pseudo-negatives, and the logits are then calibrated
to the value's share of the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.data.design import SamplingDesign
from semiprior.data.labels import with_other_values
from semiprior.decisions.conformal import Guarantees
from semiprior.decisions.goals import WORDINGS
from semiprior.decisions.metrics import Metric
from semiprior.errors import DataError
from semiprior.evidence.hints import Hints
from semiprior.features.encoder import Encoder
from semiprior.learners.contrast import PseudoNegatives
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.learners.learner import Learner
from semiprior.learners.methods import Choice
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.designs import RandomSample
from semiprior.selection.evaluation import EvaluationSet
from semiprior.selection.nested import FEWEST_SCORED, Graded, HeldOut, Selection, with_estimate
from semiprior.selection.plan import Plan
from semiprior.selection.portfolio import portfolio_for
from semiprior.selection.prevalence import depletion, with_expected_shares
from semiprior.selection.sources import without_labels
from semiprior.selection.splits import splits_of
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
_STEPS, _FEWEST_ROWS = 450, 10
# In choosing among bounds on the share, each counts as so many standard errors higher. The least of
# many noisy ones would else be too low.
_CAUTION = 4.0
# A bound rests on at least this share of the positives, and on so many unless that is over half.
_LEAST_RECALL, _FEWEST_FOUND = 0.1, 15
_SLOPES, _ROUNDS = (0.5, 0.7, 1.0, 1.3, 1.7, 2.2, 3.0, 4.0), 40


class Prevalence(NamedTuple):
    """Each positive state's share of the unlabelled rows, and whether any is an upper bound."""

    shares: dict[int, float]
    is_bound: bool


@dataclass(frozen=True)
class Positives(RandomSample):
    """Only rows that have a value are labelled. `places` are a training set's rows in the whole."""

    places: Tensor | None = None

    name, is_random, shows_negatives, unknown_marks = "positives", False, False, ("-1",)
    # Every unlabelled row is a pseudo-negative, which leaves none for a prior.
    methods = ("auto", "supervised")

    def label_values(self, labels: pd.DataFrame) -> pd.DataFrame:
        return with_other_values(labels)

    def prepared(self, data: Dataset, encoder: Encoder, run: Run) -> tuple[Dataset, list[str]]:
        self.refuse_derived(data)
        return data, []

    def rare_states(self, data: Dataset) -> dict[str, int]:
        positive = {data.rules.names[at]: state for at, state in _positive_states(data).items()}
        return super().rare_states(data) | positive

    def training_set(self, data: Dataset, run: Run) -> Dataset:
        if min(len(data.labelled), len(data) - len(data.labelled)) < _FEWEST_ROWS:
            raise DataError(
                f"--sampling positives takes {_FEWEST_ROWS} positives and as many other rows."
            )
        run.reseed("stand-ins")
        filled, places = PseudoNegatives()(data, _positive_states(data))
        design = replace(filled.design, places=places)  # type: ignore[call-arg]
        return replace(filled, design=design, hints=data.hints.take(places, len(data)))

    def learners(self, training: Dataset, config: FitConfig) -> list[Learner]:
        method = "auto" if config.choice.method == "auto" else "supervised"
        choice = Choice(method, config.choice.output, 0)
        config = replace(config, choice=choice, steps=config.steps or _STEPS)
        learners = default_learners(replace(training, hints=Hints()), config)
        if method == "auto" and (usual := portfolio_for(training)):
            # The others learn the pseudo-negatives' noise, and would take half of the time.
            learners = [each for each in learners if each.name in usual]
        if training.hints.are_on_rows:
            learners += map(FromHints, default_learners(_unlabelled(training), config))
        return learners

    def plan(self, training: Dataset, config: FitConfig, run: Run) -> Plan:
        if not (splits := splits_of(training, run, enough_rows=np.inf)):
            raise DataError("too few positives, or groups of them, can be held out. Label more.")
        learners = self.learners(training, config)
        is_parallel = config.are_built_in(training)
        return Plan(learners, splits, is_parallel=is_parallel, most_stacked=len(training))

    def calibrated(
        self, selection: Selection, data: Dataset, training: Dataset, plan: Plan, metric: Metric
    ) -> Selection:
        assert selection.held_out is not None
        data, rows = with_expected_shares(data), _places(training, selection.held_out.positions)
        shares, is_bound = _prevalence(data, rows, selection.held_out.outputs)
        slope, bias = _calibration(data, shares, rows, selection.held_out.outputs)
        selection.model.rescale(slope, bias)
        logits = slope * selection.held_out.outputs + bias

        caveats = [_UNKNOWABLE, *(_on_bound(data, shares) if is_bound else ())]
        chosen = selection.verdict.chosen
        verdict = Verdict("needed", chosen=chosen, uses_unlabelled=True, caveats=caveats)
        if reason := _why_unscored(data, rows):
            verdict = replace(verdict, conclusion="untested", reason=reason)
            return Selection(selection.model, verdict, HeldOut(rows, logits))
        ((state, share),) = shares.items()
        evaluation, at = _evaluation(data, metric, rows, state, share)
        answers = evaluation.answers(logits[at])
        score, verdict = evaluation.score(answers), with_estimate(verdict, evaluation, answers)
        # The true share may well be half its bound.
        halved, _ = _evaluation(data, metric, rows, state, share / 2 if is_bound else share)
        error = np.hypot(score.error, (score - halved.score(answers)).value)
        estimate = score.value if WORDINGS[metric.name].is_loss else np.clip(score.value, 0, 1)
        count = len(at) - len(rows)
        verdict = replace(
            verdict, rows=count, estimate=float(estimate), estimate_error=float(error)
        )
        return Selection(
            selection.model, verdict, HeldOut(rows, logits, Graded(evaluation, logits[at]))
        )

    def guarantees(self, graded: Graded) -> Guarantees:
        evaluation, logits = graded
        data, weight, answers = evaluation.data, evaluation.weight, evaluation.answers(logits)
        ((name, chances),) = answers.probabilities.items()
        scores = np.where(answers.labels.numpy() == np.arange(2), 1, chances)
        is_given = data.space.is_known(data.known[evaluation.rows])[:, 0]
        is_positive = evaluation.truth[:, 0] == (state := int(evaluation.truth[0, 0]))
        share = float(weight[is_positive].sum()) if name in _told(data) else None
        is_positive &= data.design.are_fair(evaluation.rows)
        positives = scores[is_positive], weight[is_positive].double().numpy()
        return Guarantees.of_positives(*positives, scores[~is_given], state, share)

    def comparable(
        self, data: Dataset, training: Dataset, rows: Tensor, logits: list[Tensor], metric: Metric
    ) -> tuple[EvaluationSet, list[Tensor]]:
        data, rows = with_expected_shares(data), _places(training, rows)
        if reason := _why_unscored(data, rows):
            raise DataError(f"{reason}.")
        found = (_prevalence(data, rows, each).shares for each in logits)
        shares = min(found, key=lambda each: sum(each.values()))  # the tightest bound
        ((state, share),) = shares.items()
        evaluation, at = _evaluation(data, metric, rows, state, share)
        pairs = ((each, *_calibration(data, shares, rows, each)) for each in logits)
        return evaluation, [(slope * each + bias)[at] for each, slope, bias in pairs]


@dataclass(frozen=True)
class FromHints:
    """A weakly supervised learner that sees no label, since pseudo-negatives would mislead it."""

    learner: Learner

    @property
    def name(self) -> str:
        return f"{self.learner.name} on hints"

    def cost(self, data: Dataset) -> float | None:
        return self.learner.cost(_unlabelled(data))

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        return self.learner.fit(_unlabelled(data), replace(run, part=f"{run.part} hints"))


def _unlabelled(data: Dataset) -> Dataset:
    return data.once("hints alone", lambda: replace(without_labels(data), design=SamplingDesign()))


def _places(training: Dataset, rows: Tensor) -> Tensor:
    return training.design.tensors()["places"][rows]


def _positive_states(data: Dataset) -> dict[int, int]:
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


def _told(data: Dataset) -> set[str]:
    """The labels whose shares the user has given."""
    told = {name for each in data.evidence for name in getattr(each, "by_label", {})}
    return told or ({*data.rules.labels} if data.proportions_sample_size else set())


def _prevalence(data: Dataset, rows: Tensor, logits: Tensor) -> Prevalence:
    layout, states, told = data.space.layout, _positive_states(data), _told(data)
    known = layout.probabilities(data.space.marginals(data.proportions))
    chances, shares = _probabilities(data, rows, logits), {}
    for at, first in zip(layout.label_columns.tolist(), layout.first_states, strict=True):
        if at in states:
            state, is_given = first + states[at], data.known[rows, at] != UNKNOWN
            is_told = data.rules.names[at] in told
            shares[state] = float(known[state]) if is_told else _bound(chances[:, state], is_given)
    return Prevalence(shares, any(data.rules.names[at] not in told for at in states))


def _bound(chances: Tensor, is_given: Tensor) -> float:
    """Best bin estimation of the mixture proportion (Garg et al., 2021).

    Above any threshold, the unlabelled rows' share is at least the true share times the positives'.
    The bound is tightest at the top, where it is least certain too.
    """
    positives, others = chances[is_given].sort(descending=True).values, chances[~is_given]
    if not len(positives) or not len(others):
        return 0.5
    found = len(positives) - torch.searchsorted(positives.flip(0), positives)
    above = len(others) - torch.searchsorted(others.sort().values, positives) + 1
    recall = found / (len(positives) + 1)
    ratios = above / (len(others) + 1) / recall
    errors = ((1 - recall) / found + 1 / above).sqrt()
    least = np.clip(_FEWEST_FOUND / len(positives), _LEAST_RECALL, 0.5)
    cautious = (ratios * (1 + _CAUTION * errors)).where(recall >= least, torch.inf)
    return float(ratios[cautious.argmin()].clamp(max=0.95))


def _calibration(
    data: Dataset, shares: dict[int, float], rows: Tensor, logits: Tensor
) -> tuple[float, Tensor]:
    """The slope under which the positives are likeliest, and the bias that meets the shares."""
    layout, at = data.space.layout, list(shares)
    wanted, is_given = torch.tensor([*shares.values()]), layout.one_hot(data.known[rows])[:, at]
    others = ~is_given / (~is_given).sum(0).clamp(min=1)
    found = []
    for slope in _SLOPES:
        shifts = torch.zeros(layout.states)
        for _ in range(_ROUNDS):
            chances = _probabilities(data, rows, slope * logits + layout.logits(shifts))[:, at]
            present = (others * chances).sum(0)
            shifts[at] += data.space.damping * (wanted.logit(1e-6) - present.logit(1e-6))
        # The odds that a row is among the labelled ones are as its probability.
        odds = (chances * is_given.sum(0) / (~is_given).sum(0) / wanted).clamp(min=1e-4)
        fit = float((odds.log() * is_given - odds.log1p()).sum())
        found.append((fit, slope, layout.logits(shifts)))
    return max(found, key=lambda each: each[0])[1:]


def _probabilities(data: Dataset, rows: Tensor, logits: Tensor) -> Tensor:
    space = data.space
    return space.layout.probabilities(space.marginals(space.targets(data.belief(logits, rows))))


def _on_bound(data: Dataset, shares: dict[int, float]) -> Iterator[str]:
    yield _BOUND.format(share=max(shares.values()))
    if len(data.rules.labels) == 1:
        ((state, share),), (name,) = shares.items(), data.rules.labels
        value = (data.form.spellings if data.form else data.rules.values)[name][state]
        yield from depletion(data, f"{name} = {value}", share, len(data.labelled))


def _why_unscored(data: Dataset, rows: Tensor) -> str:
    if len(data.rules.labels) == 1 and data.space.is_known(data.known[rows]).sum() >= FEWEST_SCORED:
        return ""
    return f"positives can score only a single label, and it takes {FEWEST_SCORED}"


def _evaluation(
    data: Dataset, metric: Metric, rows: Tensor, state: int, share: float
) -> tuple[EvaluationSet, Tensor]:
    """The unbiased risk estimator (du Plessis et al., 2014), and its rows' places among `rows`.

    The negatives are the unlabelled rows less their share of the positives, so each positive is
    scored twice: once as it is, and once as a negative, with its weight taken away.
    """
    is_given = data.space.is_known(data.known[rows])[:, 0]
    given, others = is_given.nonzero()[:, 0], (~is_given).nonzero()[:, 0]
    at, own = torch.cat([given, given, others]), data.design.weights(rows[given]) / len(given)
    supposed = torch.where(torch.arange(len(at)) < len(given), state, 1 - state).unsqueeze(1)
    weight = torch.cat([share * own, -share * own, torch.full((len(others),), 1 / len(others))])
    return EvaluationSet(data, metric, rows[at], weight, supposed), at
