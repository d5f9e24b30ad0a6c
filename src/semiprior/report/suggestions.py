"""What to do next: which rows to label, and which labels to check."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data import validation
from semiprior.data.dataset import Dataset
from semiprior.data.subsample import LIMITS
from semiprior.decisions.policy import Policy, decided
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.estimators.regressor import SemiSupervisedRegressor
from semiprior.estimators.tagger import SemiSupervisedTagger
from semiprior.evidence.labels import Labels
from semiprior.features.arrays import as_frame
from semiprior.features.backbones import IMAGE_MODEL
from semiprior.features.columns import Feature
from semiprior.features.embeddings import Embedded, Embedder, Pretrained
from semiprior.features.encoder import Encoder
from semiprior.features.facility_location import greedy_facility_location
from semiprior.features.kinds import Features, TableFeatures
from semiprior.features.neighbours import root_mean_square, spaced
from semiprior.features.text_models import AUTO
from semiprior.inference.factored import Factored
from semiprior.inference.layout import Layout
from semiprior.inference.proportions import TINY
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.pictures import picture_columns
from semiprior.io.provenance import require_columns
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.models.tagging import decoded
from semiprior.progress import Progress
from semiprior.report.label_noise import doubted_labels
from semiprior.report.numeric_suggestions import worth_measuring
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.plan import Plan
from semiprior.selection.splits import splits_of
from semiprior.selection.stacking import combined, stacked_weights
from semiprior.training.run import Run

_UNUSABLE = UNKNOWN - 1
_MOST_ROWS, _MOST_SENTENCES = 8000, 3000
_MOST_UNLABELLED_TO_CHECK = 5000
# A model can be sure and wrong, so every row counts as in doubt by this part of the mean.
_CURIOSITY = 0.3
_CHECKERS = ("network", "kernel", "trees", "graph")
_CHECKERS_STEPS = (120, 300)  # between these, one for each row
_MOST_STACKED = 2000


@dataclass(frozen=True)
class Suggestions:
    """Rows by position, the most pressing first, with the model's own labels for each."""

    positions: np.ndarray
    assignments: Assignments
    probabilities: np.ndarray


@torch_defaults()
def suggest(
    model: SemiSupervisedClassifier | SemiSupervisedRegressor | SemiSupervisedTagger | None,
    table: pd.DataFrame,
    count: int = 20,
) -> np.ndarray:
    """The positions of the rows most worth labelling. Give them to the next `fit` as `suggested`.

    `table` has the features, and the labels so far. With no model, it has the features alone.
    For a tagger it has the sentences and the tags, under the titles that they had in `fit`.
    """
    if model is None:
        return first_to_label(as_frame(table), count)
    if isinstance(model, SemiSupervisedTagger):
        return worth_tagging(model, table, count)
    if isinstance(model, SemiSupervisedRegressor):
        return worth_measuring(model, table, count)
    return worth_labelling(model, table, count).positions


def worth_labelling(
    model: SemiSupervisedClassifier, table: pd.DataFrame, count: int
) -> Suggestions:
    """Rows that stand for many others in doubt. The probabilities are their confidence."""
    known, _ = _known(model, table)
    space, is_usable = Factored(model.rules_), (known != _UNUSABLE).all(axis=1)
    is_open = ~space.is_known(torch.from_numpy(known)).all(1).numpy()
    at = np.sort(
        np.random.default_rng(0).permutation(np.flatnonzero(is_open & is_usable))[:_MOST_ROWS]
    )
    if not len(at) or not count:
        return Suggestions(at[:0], known[:0], np.empty(0))
    logits, given = model.logits(table.iloc[at]).double(), torch.from_numpy(known[at])
    posterior, policy = (
        space.posterior(logits, given).given(given),
        model.model_.decision_rule.policy,
    )
    doubts = _doubts(space.outputs, posterior.by_state(), policy)
    labelled = spaced(torch.from_numpy(np.flatnonzero(~is_open & is_usable)), _MOST_ROWS).numpy()
    encoded = model.encoded(table, np.r_[at, labelled])
    points = _points(model.encoder_.for_learners(encoded, is_table=model.network is None), model)
    weights = doubts / doubts.mean().clamp(min=TINY) + _CURIOSITY
    chosen = greedy_facility_location(points[: len(at)], weights.float(), points[len(at) :], count)
    posterior = space.posterior(logits[chosen], given[chosen]).given(given[chosen])
    best = decided(policy, space, posterior, given[chosen])
    return Suggestions(at[chosen.numpy()], best.numpy(), posterior.log_prob(best).exp().numpy())


def worth_tagging(tagger: SemiSupervisedTagger, table: pd.DataFrame, count: int) -> np.ndarray:
    """The positions of sentences that lack tags, and stand for many others in doubt."""
    model, form = tagger.model_, tagger.model_.form
    require_columns(table, [form.text_name], "holds the model's sentences")
    words, known = tagger.words_and_tags(table[form.text_name], table.get(form.tags_name))
    is_open = np.array([not tags or -1 in tags for tags in known], bool)
    order = np.random.default_rng(0).permutation(np.flatnonzero([*map(len, words)]))
    at, labelled = (np.sort(order[side[order]][:_MOST_SENTENCES]) for side in (is_open, ~is_open))
    if not len(at) or not count:
        return at[:0]
    rows = [*at, *labelled]
    corpus = model.corpus([words[row] for row in rows], [known[row] for row in rows])
    doubts = 1 - decoded(model.model.chain, model.model.emissions(corpus), corpus).confidence
    meanings = (corpus.vectors[:, 1] - model.model.features.centre[1]).split(
        corpus.lengths.tolist()
    )
    points = torch.stack([each.mean(0) for each in meanings])
    points, doubts = points / root_mean_square(points), doubts[: len(at)]
    weights = doubts / doubts.mean().clamp(min=TINY) + _CURIOSITY
    return at[
        greedy_facility_location(points[: len(at)], weights, points[len(at) :], count).numpy()
    ]


def first_to_label(
    features: pd.DataFrame, count: int, texts: Sequence[str] = (), image_model: str = IMAGE_MODEL
) -> np.ndarray:
    """With no label yet: the positions of rows that together stand for the whole table."""
    at = np.sort(np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS])
    pictures = picture_columns(features)
    embedder, ready = Embedder(verbose=bool(texts or pictures)), dict[str, Feature]()
    for name in pictures:
        model = Pretrained("image", image_model).at_a_revision(embedder.device)
        (ready[name],) = Embedded.alike([name], model, features, at, embedder)
    for name in texts:
        ready[name] = Embedded.of_text(name, AUTO, features, at, embedder)
    encoder = Encoder.for_table(features, "suggest", has_own_network=False, ready=ready)
    table = TableFeatures.of(encoder.encode(features, at, embedder), None)
    points = table.values * table.scales[-1]  # by their ranges, which tames the mostly constant
    return at[greedy_facility_location(points, torch.ones(len(at)), points[:0], count).numpy()]


def _points(features: Features, model: SemiSupervisedClassifier) -> Tensor:
    """As far apart as the model finds them."""
    if not isinstance(features, TableFeatures):
        return features.points()
    points = features.values * model.network_.main_scale
    return points / root_mean_square(points)


def worth_checking(model: SemiSupervisedClassifier, table: pd.DataFrame, count: int) -> Suggestions:
    """The labelled rows whose labels are least likely to models that have not seen them.

    The probabilities are those of the labels as given, and 0 where they break the rules.
    """
    rules, (known, broken) = model.rules_, _known(model, table)
    space, usable = (
        LIMITS.space(rules, len(table)),
        np.flatnonzero((known != _UNUSABLE).all(axis=1)),
    )
    has_label = space.has_any_label(torch.from_numpy(known[usable])).numpy()
    positions, logits = broken[:0], torch.empty(0, rules.width)
    if has_label.any() and count:
        most = min(_MOST_UNLABELLED_TO_CHECK, LIMITS.unlabelled_of_table(space, table.shape[1]))
        pool = LIMITS.pool(usable, has_label, (LIMITS.labelled, most), seed=0)
        values = model.encoded(table, pool)
        features = model.encoder_.for_learners(values, is_table=model.network is None)
        data = Dataset(space, features, (Labels(space, torch.from_numpy(known[pool])),))
        held_out, logits = _cross_fitted(data, model)
        positions = pool[held_out.numpy()]
    log_probs, are_doubted = doubted_labels(space, logits, torch.from_numpy(known[positions]))
    order = log_probs.argsort(stable=True)
    first = order[are_doubted[order]][:count].numpy()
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


def _doubts(layout: Layout, states: Tensor, policy: Policy | None) -> Tensor:
    """What it would be worth to know each row's labels before deciding on them."""
    if policy is None:
        return (
            torch.cat([1 - each.amax(-1) for each in layout.grouped(states)], 1).sum(1).clamp(min=0)
        )
    if_known = policy.worth(torch.eye(layout.states, dtype=states.dtype))
    firsts = zip(layout.first_states, layout.sizes, strict=True)
    best = torch.cat([if_known[at : at + n, at : at + n].amax(1) for at, n in firsts])
    expected = torch.cat([each.amax(-1) for each in layout.grouped(policy.worth(states))], 1)
    return (states @ best - expected.sum(1)).clamp(min=0)


def _cross_fitted(data: Dataset, model: SemiSupervisedClassifier) -> tuple[Tensor, Tensor]:
    """Every labelled row's logits from quick models that were fitted without it."""
    progress = Progress("Checking the labels", 1, show=model.verbose)
    with Run(0, progress=progress).started() as run:
        if not (splits := splits_of(data, run, enough_rows=np.inf)):
            return data.labelled[:0], torch.empty(0, data.space.width)
        config = FitConfig(network=model.network, steps=int(np.clip(len(data), *_CHECKERS_STEPS)))
        learners = [each for each in default_learners(data, config) if each.name in _CHECKERS]
        out_of_fold = cross_fit(Plan(learners, splits), data, run, control=False).given
        some = out_of_fold.among(spaced(torch.arange(len(out_of_fold.rows)), _MOST_STACKED))
        return out_of_fold.rows, combined(out_of_fold, stacked_weights(data, some))
