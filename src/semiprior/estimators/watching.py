"""A classifier's summary of its training rows: making it, and setting new rows against it."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data import intake
from semiprior.data.dataset import Dataset
from semiprior.data.hints import votes_on
from semiprior.decisions.predictions import predictions_from
from semiprior.drift.cells import Columns, DecodedRows
from semiprior.drift.changes import Comparison
from semiprior.drift.counts import Counts
from semiprior.drift.result import Drift, Share
from semiprior.drift.summary import FEWEST_ROWS, Summary, halves
from semiprior.errors import DataError, SemipriorError
from semiprior.estimators.fitted import FittedModel
from semiprior.features.neighbours import spaced
from semiprior.inference.factored import Factored
from semiprior.inference.layout import Layout
from semiprior.inference.random_state import borrowed_random_state
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.provenance import table_name
from semiprior.models.votes import LabelMatrix
from semiprior.training.loop import outputs_of

if TYPE_CHECKING:
    from semiprior.estimators.answering import Answering

_CELLS_AT_ONCE, _MOST_AT_ONCE = 5_000_000, 10_000
_MOST_PREDICTED, _ALWAYS_PREDICTED, _EDGE_VISITS = 2000, 100, 20_000_000


def summarise(model: FittedModel, X: Any, data: Dataset, seed: int) -> Summary | None:
    """Of the distinct rows. None where they are so few that it would give them away."""
    if (
        model.schema.row_summary is None
        or len(distinct := model.schema.row_summary.distinct) < FEWEST_ROWS
    ):
        return None
    columns, used = Columns(model.schema.encoder), model.schema.row_summary.used
    table, encoded = model.schema.encoder.table(X), data.x.values.numpy()
    groups = None if data.groups is None else data.groups.numpy()[distinct]
    parts = [distinct[at] for at in halves(len(distinct), max(1, encoded[0].size), groups, seed)]
    shaping, fresh = (columns.cells(table.iloc[used[rows]], encoded[rows]) for rows in parts)

    most = np.clip(_EDGE_VISITS // (1 + data.rules.edges), _ALWAYS_PREDICTED, _MOST_PREDICTED)
    rows = np.concatenate([part[: most // 2] for part in parts])
    sample = model.schema.table(X).iloc[used[rows]]
    with borrowed_random_state():  # the user's own network may draw
        counts = _predicted(model, sample, data.x.for_models(torch.from_numpy(rows)))
    summary = Summary.of(columns, shaping, fresh, [_shares(each) for each in counts])
    labelled = spaced(data.labelled[data.design.are_fair(data.labelled)], 2 * len(parts[0])).numpy()
    # Labels that were picked by class differ by design, and are weighted to match the rest.
    if len(labelled) < FEWEST_ROWS or not len(data.blank) or data.proportions_sample_size:
        return summary
    return summary.with_labelled(columns.cells(table.iloc[used[labelled]], encoded[labelled]))


def unfamiliar_of(classifier: "Answering", X: Any) -> np.ndarray:
    summary = summary_of(classifier)
    parts = _cells(classifier, X, classifier.encoded(X))
    return np.concatenate([np.zeros(0), *map(summary.unfamiliar, parts)])


@torch_defaults()
def drift_of(classifier: "Answering", batches: Iterable[Any]) -> Drift:
    """Of the rows of all the batches. Only their counts are held."""
    summary, model = summary_of(classifier), classifier.model_
    counts, predicted, name = None, [np.zeros(len(each)) for each in summary.shares], "X"
    for X in batches:
        table, encoded = classifier.table(X), classifier.encoded(X)
        name = table_name(table)
        if len(table):
            own = counts_of(classifier, X, encoded)
            counts = own if counts is None else counts + own
            for total, more in zip(predicted, _predicted(model, table, encoded), strict=True):
                total += more
    if counts is None:
        raise DataError(f"{name}: there is no row to compare with those of training.")
    columns, together = Comparison(Columns(classifier.encoder_), summary, counts).changes()
    shares = {}
    for label, now, before in zip(
        classifier.rules_.outputs, predicted, summary.shares, strict=True
    ):
        values = map(str, classifier.form_.spellings[label])
        pairs = map(Share, _shares(now).tolist(), before.tolist())
        shares[label] = dict(zip(values, pairs, strict=True))
    shifted = any(change.shifted for change in [*columns, *together])
    return Drift(shifted, counts.rows, columns, together, shares)


def counts_of(classifier: "Answering", X: Any, encoded: Tensor) -> Counts:
    """Of at least one row."""
    return reduce(add, map(summary_of(classifier).count, _cells(classifier, X, encoded)))


def summary_of(classifier: "Answering") -> Summary:
    classifier._check_fitted()
    if classifier.model_.summary is None:
        raise SemipriorError(
            "the model holds no summary of its training rows to compare with: an earlier release "
            f"stored it, or it had under {FEWEST_ROWS} rows. Fit it again, on at least so many."
        )
    return classifier.model_.summary


def _cells(classifier: "Answering", X: Any, encoded: Tensor) -> Iterator[DecodedRows]:
    columns, table = Columns(classifier.encoder_), classifier.encoder_.table(X)
    size = int(np.clip(_CELLS_AT_ONCE // classifier.encoder_.count, 1, _MOST_AT_ONCE))
    for rows in (slice(start, start + size) for start in range(0, len(table), size)):
        yield columns.cells(table.iloc[rows], encoded[rows].numpy())


@torch.no_grad()
def _predicted(model: FittedModel, table: pd.DataFrame, encoded: Tensor) -> list[np.ndarray]:
    """For each label, how many rows get each value. A row with no valid label gets none."""
    rules, logits = model.schema.rules, outputs_of(model.network, encoded)
    if model.trust is not None:
        votes = LabelMatrix(votes_on(table, rules))
        logits = logits + model.trust.logits(votes, Layout(rules.theory.declared), logits)
    inputs, space = intake.beside(table, None, rules), Factored(rules)
    if rules.evaluator == "blocks":  # each label's likeliest value spares the solver its search
        by_state = space.posterior(logits, rules.encode(inputs)).by_state()
        answers = [each.argmax(1).numpy() for each in by_state.split(space.outputs.sizes, 1)]
    else:
        form, policy = model.schema.form, model.decision_rule.policy
        found = predictions_from(rules, form, logits, inputs, skip=True, decode=True, policy=policy)
        answers = [*found.label_states.T]
    pairs = zip(answers, space.outputs.sizes, strict=True)
    return [np.bincount(states[states >= 0], minlength=size) for states, size in pairs]


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / max(1, counts.sum())
