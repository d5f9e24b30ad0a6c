"""What to do next: which rows to label, and which labels to check."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from semiprior.data import validation
from semiprior.estimators import intake
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.inference.factored import Factored
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.progress import Progress
from semiprior.training import views
from semiprior.training.candidates import candidates_for
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.distributed import Processes
from semiprior.training.folds import make_folds
from semiprior.training.loop import Run, outputs_of
from semiprior.training.outcomes import Outcomes
from semiprior.training.rows import Rows
from semiprior.training.stacking import combined, stack
from semiprior.training.trials import try_out
from semiprior.training.workshop import Plan, workshop_for

_UNUSABLE = UNKNOWN - 1
_MOST_ROWS = 10_000
_MOST_UNLABELLED_TO_CHECK = 5000
_DOUBTFUL_FOR_EACH = 10
_CHECKERS = ("network", "kernel", "trees", "graph")


@dataclass(frozen=True)
class Suggestions:
    """Rows by position, the most pressing first, with the model's own labels for each."""

    positions: np.ndarray
    assignments: Assignments
    probabilities: np.ndarray


def worth_labelling(
    model: SemiSupervisedClassifier, table: pd.DataFrame, count: int
) -> Suggestions:
    """Rows in doubt that are unlike each other: the most typical of each cluster of such rows.

    The probabilities are the predictions' confidence.
    """
    known, _ = _known(model, table)
    is_label = [not column.is_input for column in model.rules_.theory.declared]
    at = np.flatnonzero(
        (known[:, is_label] == UNKNOWN).any(axis=1) & (known != _UNUSABLE).all(axis=1)
    )
    at = np.sort(np.random.default_rng(0).permutation(at)[:_MOST_ROWS])
    if not len(at) or not count:
        return Suggestions(at[:0], known[:0], np.empty(0))
    features = model.encoded(table, at)
    logits = outputs_of(model.network_, features).double()
    posterior = Factored(model.rules_).posterior(logits, known[at]).given(known[at])
    layout = Factored(model.rules_).layout
    groups = layout.grouped(layout.probabilities(posterior.mean))
    doubt = np.sum([_doubt(group).numpy() for group in groups], axis=0).clip(min=1e-9)
    doubtful = np.argsort(-doubt, kind="stable")[: max(_DOUBTFUL_FOR_EACH * count, len(at) // 5)]
    points = (features * model.network_.scale)[doubtful].flatten(1).numpy()
    chosen = doubtful[_typical(points, doubt[doubtful], count)]
    posterior = Factored(model.rules_).posterior(logits[chosen], known[at[chosen]])
    posterior = posterior.given(known[at[chosen]])
    best = posterior.mode
    return Suggestions(at[chosen], best.numpy(), posterior.log_prob(best).exp().numpy())


def worth_checking(model: SemiSupervisedClassifier, table: pd.DataFrame, count: int) -> Suggestions:
    """The labelled rows whose labels are least likely to models that have not seen them.

    The probabilities are those of the labels as given, and 0 where they break the rules.
    """
    rules, (known, broken) = model.rules_, _known(model, table)
    outcomes, usable = Outcomes(rules, len(table)), np.flatnonzero((known != _UNUSABLE).all(axis=1))
    has_label = outcomes.is_known(torch.from_numpy(known[usable])).any(1).numpy()
    positions, logits = broken[:0], torch.empty(0, rules.width)
    if has_label.any() and count:
        most = min(_MOST_UNLABELLED_TO_CHECK, intake.most_unlabelled(outcomes, table.shape[1]))
        pool = intake.pool(usable, has_label, most, seed=0)
        rows = Rows(outcomes, model.encoded(table, pool), torch.from_numpy(known[pool]))
        held_out, logits = _cross_fitted(rows, model)
        positions = pool[held_out.numpy()]
    log_probs = outcomes.model.posterior(logits, known[positions]).log_prob(known[positions])
    first = log_probs.argsort(stable=True)[:count].numpy()
    first = first[~np.isin(positions[first], broken)]
    if len(broken):
        logits = torch.cat(
            [outputs_of(model.network_, model.encoded(table, broken)), logits[first]]
        )
    else:
        logits = logits[first]
    chosen = np.concatenate([broken, positions[first]])[:count]
    best = outcomes.model.posterior(logits[:count], known[chosen]).mode.numpy()
    chances = np.concatenate([np.zeros(len(broken)), log_probs[first].exp().numpy()])[:count]
    own = validation.without_labels(rules, known[chosen]) == known[chosen]
    differs = (~own & (best != known[chosen])).any(axis=1) | np.isin(chosen, broken)
    return Suggestions(chosen[differs], best[differs], chances[differs])


def _known(model: SemiSupervisedClassifier, table: pd.DataFrame) -> tuple[Assignments, np.ndarray]:
    """The assignments without the labels that break the rules, and the rows that had such.

    A row whose inputs allow no label is `_UNUSABLE` throughout.
    """
    cells = model.known_cells(table, table)
    known, broken, impossible = validation.valid_assignments(model.rules_, cells, skip=True)
    known[impossible] = _UNUSABLE
    return known, broken


def _doubt(probabilities: Tensor) -> Tensor:
    """Summed over labels: one less the lead of the likeliest value."""
    best = torch.nn.functional.pad(probabilities, (0, 1)).topk(2).values
    return (1 - best[..., 0] + best[..., 1]).sum(-1)


def _typical(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The point nearest the centre of each of `count` clusters, the heaviest cluster first."""
    distinct = np.sort(np.unique(points, axis=0, return_index=True)[1])
    if len(distinct) <= count:
        return distinct
    clusters = KMeans(count, n_init=1, random_state=0).fit(points, sample_weight=weights)
    gaps = np.square(points - clusters.cluster_centers_[clusters.labels_]).sum(axis=1)
    nearest_first = np.argsort(gaps, kind="stable")
    numbers, firsts = np.unique(clusters.labels_[nearest_first], return_index=True)
    sizes = np.bincount(clusters.labels_, weights)[numbers]
    return nearest_first[firsts][np.argsort(-sizes, kind="stable")]


def _cross_fitted(rows: Rows, model: SemiSupervisedClassifier) -> tuple[Tensor, Tensor]:
    """Every labelled row's logits from quick models that were fitted without it."""
    progress = Progress("Checking the labels", 1, show=model.verbose)
    with torch.random.fork_rng([]), torch.enable_grad(), progress:
        run = Run(0, Processes(), Checkpoint(), progress)
        run.reseed("folds")
        if not (folds := make_folds(rows, every_row=True)):
            return rows.labelled[:0], torch.empty(0, rows.rules.width)
        units = None if views.are_images(rows.features) else model.network_.scale
        shop = workshop_for(rows, Plan(model.network, steps=min(300, max(120, len(rows)))), units)
        shop = shop.with_graph(whitened_too=False) if len(rows.unlabelled) else shop
        candidates = candidates_for(shop, output=None, weight=None)
        candidates = [each for each in candidates if each.name in _CHECKERS]
        progress.retotal(len(folds) * sum(each.steps for each in candidates))
        trials = try_out(shop.rows, candidates, folds, run)
        some = trials.among(views.sample_of(torch.arange(len(trials.folds)), 2000))
        weights = stack(shop.rows, some, [each.name for each in candidates])
    return trials.positions, combined(trials, weights)
