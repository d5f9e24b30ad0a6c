"""What to do next: which rows to label, and which labels to check."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from semiprior.data import validation
from semiprior.data.dataset import Dataset
from semiprior.data.neighbours import spaced
from semiprior.data.pool import LIMITS
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.evidence.labels import Labels
from semiprior.inference.factored import Factored
from semiprior.learners.defaults import Wishes, default_learners
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.progress import Progress
from semiprior.selection.budget import Plan
from semiprior.selection.cross_fit import cross_fit
from semiprior.selection.splits import Folds
from semiprior.selection.stacking import Stacking, combined
from semiprior.training.run import Run

_UNUSABLE = UNKNOWN - 1
_MOST_ROWS = 10_000
_MOST_UNLABELLED_TO_CHECK = 5000
_DOUBTFUL_FOR_EACH = 10
_CHECKERS = ("network", "kernel", "trees", "graph")
_CHECKERS_STEPS = (120, 300)  # between these, one for each row
_MOST_STACKED = 2000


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
    logits = model.logits(table.iloc[at]).double()
    posterior = Factored(model.rules_).posterior(logits, known[at]).given(known[at])
    layout = Factored(model.rules_).layout
    groups = layout.grouped(layout.probabilities(posterior.mean))
    doubt = np.sum([_doubt(group).numpy() for group in groups], axis=0).clip(min=1e-9)
    doubtful = np.argsort(-doubt, kind="stable")[: max(_DOUBTFUL_FOR_EACH * count, len(at) // 5)]
    columns = model.encoder_.for_learners(features, is_table=False).values
    points = (columns * model.network_.main_scale)[doubtful].flatten(1).numpy()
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
    space, usable = (
        LIMITS.space(rules, len(table)),
        np.flatnonzero((known != _UNUSABLE).all(axis=1)),
    )
    has_label = space.is_known(torch.from_numpy(known[usable])).any(1).numpy()
    positions, logits = broken[:0], torch.empty(0, rules.width)
    if has_label.any() and count:
        most = min(_MOST_UNLABELLED_TO_CHECK, LIMITS.unlabelled_of_table(space, table.shape[1]))
        pool = LIMITS.pool(usable, has_label, most, seed=0)
        values = model.encoded(table, pool)
        features = model.encoder_.for_learners(values, is_table=model.network is None)
        data = Dataset(space, features, (Labels(space, torch.from_numpy(known[pool])),))
        held_out, logits = _cross_fitted(data, model)
        positions = pool[held_out.numpy()]
    log_probs = space.posterior(logits, known[positions]).log_prob(known[positions])
    first = log_probs.argsort(stable=True)[:count].numpy()
    first = first[~np.isin(positions[first], broken)]
    if len(broken):
        logits = torch.cat([model.logits(table.iloc[broken]).float(), logits[first]])
    else:
        logits = logits[first]
    chosen = np.concatenate([broken, positions[first]])[:count]
    best = space.posterior(logits[:count], known[chosen]).mode.numpy()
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


def _cross_fitted(data: Dataset, model: SemiSupervisedClassifier) -> tuple[Tensor, Tensor]:
    """Every labelled row's logits from quick models that were fitted without it."""
    progress = Progress("Checking the labels", 1, show=model.verbose)
    with Run(0, progress=progress).started() as run:
        if not (splits := Folds(enough_rows=np.inf).splits(data, run)):
            return data.labelled[:0], torch.empty(0, data.space.width)
        wishes = Wishes(network=model.network, steps=int(np.clip(len(data), *_CHECKERS_STEPS)))
        learners = [each for each in default_learners(data, wishes) if each.name in _CHECKERS]
        trials = cross_fit(Plan(learners, splits), data, run, control=False).given
        assert trials is not None
        some = trials.among(spaced(torch.arange(len(trials.rows)), _MOST_STACKED))
        return trials.rows, combined(trials, Stacking().weights(data, some))
