"""The default method: try the candidates on folds, stack them, and judge the unlabelled rows."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.models.ensemble import Ensemble
from semiprior.training import stacking
from semiprior.training.candidates import Candidate
from semiprior.training.folds import Fold, make_folds
from semiprior.training.loop import Run
from semiprior.training.rows import Rows
from semiprior.training.trials import BASE, Trials, try_out
from semiprior.training.verdict import Verdict, are_right, judge, scorable
from semiprior.training.workshop import Workshop

# The networks' counted time on one core. A network of the user's, or for images, cannot be made
# smaller, and so gets longer.
_SECONDS, _SECONDS_FOR_OTHERS = 65.0, 180.0
_FEWEST_STEPS = 200
_MOST_STACKED_ROWS, _MOST_STACKED_EDGES = 5000, 20_000_000


@dataclass(frozen=True)
class HeldOut:
    """The chosen model's logits for rows that it was not trained on."""

    positions: Tensor
    logits: Tensor

    def renumbered(self, positions: np.ndarray) -> "HeldOut":
        return replace(self, positions=torch.from_numpy(positions)[self.positions])


@dataclass(frozen=True)
class Fitted:
    ensemble: Ensemble
    verdict: Verdict
    held_out: HeldOut | None = None


def affordable(shop: Workshop, *, fixed_steps: bool) -> tuple[Workshop, list[Fold], str]:
    """The folds to try and the steps to take; or no folds, and the reason."""
    folds = make_folds(shop.rows)
    if not folds:
        return shop, [], "too few labelled rows, or groups of them, can be held out"
    each = 1.5 * shop.seconds(unlabelled=False)
    each += shop.seconds(unlabelled=True) if len(shop.rows.unlabelled) else 0
    if not shop.is_table:
        if each * (len(folds) + 1) > _SECONDS_FOR_OTHERS:
            return shop, [], "this network takes too long to train for each fold"
        return shop, folds, ""
    if fixed_steps:
        return shop, folds, ""
    while len(folds) > 1 and each * (len(folds) + 1) > _SECONDS and _rows_in(folds[:-1]) >= 300:
        folds = folds[:-1]
    steps = shop.schedule.steps
    steps = min(steps, max(_FEWEST_STEPS, int(steps * _SECONDS / (each * (len(folds) + 1)))))
    return replace(shop, schedule=replace(shop.schedule, steps=steps)), folds, ""


def fit_auto(shop: Workshop, candidates: list[Candidate], folds: list[Fold], run: Run) -> Fitted:
    rows = shop.rows
    run.progress.retotal((len(folds) + 1) * sum(candidate.steps for candidate in candidates))
    trials = try_out(rows, candidates, folds, run)
    weights, verdict, held_out = run.processes.agreed(choose(rows, candidates, trials))

    members: list[tuple[nn.Module, float]] = []
    for candidate in candidates:
        if candidate.name not in weights:
            run.progress.advance(candidate.steps)
            continue
        # The folds' networks saw fewer labels, but cost nothing more, and their errors differ.
        others = trials.networks.get(candidate.name, [])
        weight = weights[candidate.name] / (2 if others else 1)
        members.append((candidate.fit(rows, run, candidate.name), weight))
        members += [(network, weight / len(others)) for network in others]
    return Fitted(ensemble_of(shop, members, weights[BASE] * rows.base_logits), verdict, held_out)


def fit_untested(shop: Workshop, candidates: list[Candidate], reason: str, run: Run) -> Fitted:
    """With nothing to judge them by, the candidates that usually do best get equal weights."""
    rows = shop.rows
    semi_supervised = [each for each in candidates if each.uses_unlabelled]
    chosen = semi_supervised or candidates
    if shop.is_table and semi_supervised:
        chosen = [candidates[0], *semi_supervised]
    run.progress.retotal(sum(candidate.steps for candidate in chosen))
    members = [(each.fit(rows, run, each.name), 1 / len(chosen)) for each in chosen]
    verdict = Verdict(
        "untested" if semi_supervised else "no unlabelled rows",
        chosen={candidate.name: 1 / len(chosen) for candidate in chosen},
        uses_unlabelled=bool(semi_supervised),
        reason=reason,
    )
    return Fitted(ensemble_of(shop, members, torch.zeros(rows.rules.width)), verdict)


def ensemble_of(shop: Workshop, members: list[tuple[nn.Module, float]], bias: Tensor) -> Ensemble:
    models, weights = zip(*members, strict=True)
    return Ensemble(models, torch.tensor(weights), shop.scale, bias)


def choose(
    rows: Rows, candidates: list[Candidate], trials: Trials
) -> tuple[stacking.Weights, Verdict, HeldOut]:
    """The weights, the verdict, and what such weights say about rows that they have not seen."""
    trials = trials.among(stackable(rows, len(trials.folds)))
    everyone = [candidate.name for candidate in candidates]
    labels_only = [candidate.name for candidate in candidates if not candidate.uses_unlabelled]
    scored = scorable(rows, trials.positions)
    positions = trials.positions[scored]

    logits = stacking.cross_stacked(rows, trials, labels_only)
    right = {"without": are_right(rows, positions, logits[scored])}
    names = labels_only
    if everyone != labels_only:
        of_everyone = stacking.cross_stacked(rows, trials, everyone)
        right["with"] = are_right(rows, positions, of_everyone[scored])
    groups = positions if rows.groups is None else rows.groups[positions]
    verdict = judge(right.get("with"), right["without"], groups)
    # The stack can drop a harmful candidate by itself, so only a clear loss overrules it.
    if verdict.difference is not None and verdict.difference > -(verdict.standard_error or 0):
        names, logits = everyone, of_everyone

    weights = stacking.stack(rows, trials, names)
    chosen = stacking.shares(trials, weights)
    verdict = replace(verdict, chosen=chosen, uses_unlabelled=not set(chosen) <= set(labels_only))
    return weights, verdict, HeldOut(trials.positions, logits)


def stackable(rows: Rows, held_out: int) -> Tensor:
    """Which held-out rows to fit the weights to: all, unless the rules make a row costly."""
    most = min(max(300, _MOST_STACKED_EDGES // (1 + rows.rules.edges)), _MOST_STACKED_ROWS)
    return torch.arange(0, held_out, -(-held_out // most))


def _rows_in(folds: list[Fold]) -> int:
    return sum(len(fold.held_out) for fold in folds)
