"""Prevalence estimation, for labels that are no random sample."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid

from semiprior.data.dataset import Dataset
from semiprior.data.design import SamplingDesign
from semiprior.errors import DataError
from semiprior.evidence.hints import Hints
from semiprior.evidence.proportions import EstimatedShares, Shares
from semiprior.features.kinds import TableFeatures
from semiprior.features.neighbours import spaced
from semiprior.inference.label_space import Belief
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.learners.methods import Choice
from semiprior.learners.perceptron import LinearNetwork
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.label_shift import minimised
from semiprior.selection.plan import Plan
from semiprior.selection.splits import splits_of
from semiprior.selection.stacking import combined, fold_ensemble, stacked_weights
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.loop import outputs_of
from semiprior.training.run import Run

_GIVE_SHARES = "Or give the true shares: `expect` in the rules, or `proportions` in Python."

_DEPLETED = 1.3
_LEARNERS, _STEPS = ("kernel", "trees", "boosting", "additive", "words"), 200
_FEWEST_UNLABELLED, _MOST_ROWS, _RESAMPLES, _ROUNDS = 30, 5000, 12, 60
_PSEUDO_COUNT = 0.5  # the labelled rows' own shares count as so many rows for each class
_BEND = 0.1  # the deviation of a normal prior on the calibration's quadratic term
_MOST_LOG_ODDS = 10.0

_TOLERANCES = {"max_iter": 40, "tolerance_change": 1e-5}


class Scored(NamedTuple):
    """Rows by position, with logits from models that have not seen them."""

    rows: Tensor
    logits: Tensor


def estimated_proportions(data: Dataset, run: Run) -> tuple[Tensor, Tensor]:
    """π among the unlabelled rows, and the bootstrap standard error of each state's share."""
    labelled, others = _out_of_sample(data, run)
    estimate = _of_two_classes if data.space.layout.sizes == [2] else _by_em
    count = len(labelled.rows)
    resamples = [torch.arange(count), *torch.randint(count, (_RESAMPLES, count))]
    samples = (Scored(labelled.rows[at], labelled.logits[at]) for at in resamples)
    found = torch.stack([estimate(data, each, others) for each in samples])
    return found[0], data.space.layout.probabilities(data.space.marginals(found)).std(0)


def _out_of_sample(data: Dataset, run: Run) -> tuple[Scored, Scored]:
    """Quick learners' logits for the labelled rows, and for some unlabelled ones."""
    if len(data.blank) < _FEWEST_UNLABELLED:
        raise DataError(
            f"with labels picked by class, the unlabelled rows tell the true shares, and it "
            f"takes {_FEWEST_UNLABELLED} of them. {_GIVE_SHARES}"
        )
    x = data.x if isinstance(data.x, TableFeatures) else TableFeatures.of(data.x.points(), None)
    part = replace(data, x=x, hints=Hints(), design=SamplingDesign()).labelled_part
    if not (splits := splits_of(part, run)):
        raise DataError(f"too few labels to find the true shares. Label more. {_GIVE_SHARES}")
    offered = default_learners(part, FitConfig(Choice(weight=0), steps=_STEPS))
    quick = [each for each in offered if each.name in _LEARNERS]
    plan = Plan([LinearNetwork().with_steps(_STEPS), *quick], splits)
    with run.progress.stage(0):
        out_of_fold = cross_fit(plan, part, replace(run, checkpoint=Checkpoint())).given
    weights = stacked_weights(part, out_of_fold)
    # Each fold's models score some of the unlabelled rows, as they do some labelled ones.
    rows = spaced(data.blank, _MOST_ROWS)
    dealt = [rows[at :: len(splits)] for at in range(len(splits))]
    logits = [
        outputs_of(fold_ensemble(fold, weights), x.for_models(at))
        for fold, at in zip(out_of_fold.folds, dealt, strict=True)
    ]
    labelled = Scored(data.labelled[out_of_fold.rows], combined(out_of_fold, weights))
    return labelled, Scored(torch.cat(dealt), torch.cat(logits))


def _of_two_classes(data: Dataset, labelled: Scored, others: Scored) -> Tensor:
    """Fits the share along with the ratio of the two classes' densities over the score.

    All three samples then shape that ratio, which leaves less bias than EM after calibration.
    """
    space, (rows, logits) = data.space, map(torch.cat, zip(labelled, others, strict=True))
    states = space.layout.probabilities(space.marginals(space.targets(data.belief(logits, rows))))
    scores = states[:, 1].double().logit().clamp(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    samples = space.labels(data.known[rows])[:, 0] % 3  # the unlabelled ones are the third
    sizes = samples.bincount(minlength=3).clamp(min=1).log()

    def loss(change: Tensor) -> Tensor:
        slope, bias, bend, odds = change
        ratios = (1 + slope) * scores + bias + _BEND * bend * scores**2 - (sizes[1] - sizes[0])
        mixture = torch.logaddexp(logsigmoid(odds) + ratios, logsigmoid(-odds))
        chances = torch.stack([0 * ratios, ratios, mixture], 1) + sizes
        log_prior = _PSEUDO_COUNT * (logsigmoid(odds) + logsigmoid(-odds))
        penalty = change[:3].square().sum() / 2 - log_prior
        return cross_entropy(chances, samples, reduction="sum") + penalty

    share = float(minimised(loss, 4, **_TOLERANCES)[3].sigmoid())
    shares = {data.rules.labels[0]: torch.tensor([1 - share, share])}
    return space.with_shares(data.proportions, shares)


def _by_em(data: Dataset, labelled: Scored, others: Scored) -> Tensor:
    """Calibrates, and then estimates the class priors by EM (Saerens et al., 2002)."""
    space, labels = data.space, data.space.observed(data.known[labelled.rows])

    def belief(change: Tensor, scored: Scored, shift: Tensor | float = 0) -> Belief:
        logits = (1 + change[0]) * scored.logits + change[1:] + shift
        return data.belief(logits.float(), scored.rows)

    def loss(change: Tensor) -> Tensor:
        return change.square().sum() / 2 - labels.log_prob(belief(change, labelled)).sum()

    change = minimised(loss, 1 + space.width, **_TOLERANCES)
    shares = shown = space.targets(belief(change, labelled)).mean(0)
    doubt = _PSEUDO_COUNT * space.layout.states / len(labelled.rows)
    for _ in range(_ROUNDS):
        shift = space.damping * space.shift(shown, shares, 1e-6)
        predicted = space.targets(belief(change, others, shift)).mean(0)
        shares = predicted.lerp(shown, doubt / (1 + doubt))
    return shares


def with_expected_shares(data: Dataset) -> Dataset:
    """Each `expect` of one label's values as known, since picked labels cannot correct it."""
    layout, by_label, left = data.space.layout, {}, []
    names = dict(zip(layout.first_states, data.rules.labels, strict=True))
    claims: dict[str, list[tuple[Tensor, float]]] = {}
    for each in data.hints.shares:
        if each.claim.tables.shape[:-1] == (1,):
            claims.setdefault(names[each.claim.spans[0].start], []).append(
                (each.claim.tables[0], each.share)
            )
        else:
            left.append(each)
    start = layout.probabilities(data.space.marginals(data.proportions)).split(layout.sizes)
    for name, shares in zip(data.rules.labels, start, strict=True):
        for holds, share in claims.get(name, []) * 20:  # iterative proportional fitting
            shares, present = shares + 1e-6, (shares + 1e-6) @ holds
            shares = shares * torch.where(
                holds > 0, share / present, (1 - share) / (shares.sum() - present)
            )
            by_label[name] = shares
    data = replace(data, hints=replace(data.hints, shares=tuple(left)))
    return data.with_evidence(Shares(by_label)) if by_label else data


def with_true_shares(data: Dataset, run: Run) -> tuple[Dataset, list[str]]:
    """For labels that were picked by class. Also gives what the verdict should say of that."""
    expected = with_expected_shares(data)
    told = {name for each in expected.evidence for name in getattr(each, "by_label", {})}
    is_whole = all(len(data.rules.values[name]) == 2 for name in told) and told == {
        *data.rules.labels
    }
    if data.proportions_sample_size or is_whole:
        return expected, [
            "The labels were picked by class, and all is corrected to the given shares."
        ]
    shares, errors = estimated_proportions(data, run)
    shares, errors = run.processes.agreed((shares, errors))
    data = with_expected_shares(data.with_evidence(EstimatedShares(shares, len(data.labelled))))
    states = data.space.layout.probabilities(data.space.marginals(data.proportions))
    spellings = data.form.spellings if data.form else data.rules.values
    titles = [f"{name} = {value}" for name in data.rules.labels for value in spellings[name]]
    rarest = int(states.argmin())
    found = (
        "The labels were picked by class, and all is corrected to the shares among the unlabelled "
        f"rows, such as {states[rarest]:.1%} ± {errors[rarest]:.1%} for `{titles[rarest]}`. The "
        "estimate takes those as exact."
    )
    labelled = int(data.space.layout.one_hot(data.known[data.labelled])[:, rarest].sum())
    return data, [found, *depletion(data, titles[rarest], float(states[rarest]), labelled)]


def depletion(data: Dataset, title: str, share: float, labelled: int) -> list[str]:
    """A sentence if labelling has taken many of a value's rows from among the unlabelled ones."""
    whole = (labelled + share * (len(data) - len(data.labelled))) / len(data)
    if whole < _DEPLETED * share:
        return []
    sentence = (
        f"Counting the labelled rows, {whole:.1%} of the table has `{title}`. If new rows are like "
        "the whole table, its probabilities are too low: give that share with `expect`."
    )
    warnings.warn(sentence[0].lower() + sentence[1:], stacklevel=6)
    return [sentence]
