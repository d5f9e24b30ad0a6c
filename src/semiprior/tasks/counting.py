"""The record that a fit leaves for `shares`: its labelled rows' hashes and held-out predictions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.intake import group_numbers
from semiprior.io.distinct import holds_lists
from semiprior.selection.label_shift import importance_weights
from semiprior.shares.confusions import Confusions
from semiprior.shares.record import LabelRecord, are_picked_by_cluster, modulus_for, row_hashes
from semiprior.tasks.fitted import FittedClassifier

_MOST_CELLS, _EDGE_VISITS, _ALWAYS_ROWS = 500_000, 100_000_000, 100


def record_of(model: FittedClassifier, data: Dataset, table: pd.DataFrame) -> LabelRecord:
    """`table` has the cells of the dataset's rows."""
    rows, summary, design = data.labelled, model.schema.row_summary, data.design
    assert summary is not None
    hashes = np.zeros(0, int)
    if len(rows):
        hashes = row_hashes(model.encoder, table.iloc[rows.numpy()], data.x.for_models(rows))
    hashes %= (modulus := modulus_for(hashes))
    order = np.argsort(hashes, kind="stable")
    rows = rows[order]
    is_random = design.are_fair(rows).numpy() & design.is_random
    clusters, groups = np.arange(len(rows)), None if data.groups is None else data.groups.numpy()
    is_picked = np.isin(np.arange(len(data)), rows.numpy()[is_random])
    if groups is not None and are_picked_by_cluster(groups, is_picked):
        clusters = pd.factorize(groups[rows.numpy()])[0]
    held_out, chances = _held_out(model, data, rows)
    labelled = sum(summary.counts[:2])
    return LabelRecord(
        hashes[order],
        modulus,
        is_random.astype(int),
        clusters,
        pd.Index(held_out.numpy()).get_indexer(pd.Index(rows.numpy())),
        np.log(chances.clip(min=1e-9)).astype(np.float16),
        rate=float(is_random.sum() / sum(summary.counts)) if summary.counts[2] else 0.0,
        is_whole=not summary.streamed and labelled <= len(rows) + summary.copies,
        is_by_time=design.times is not None,
        groups=[*_group_columns(table[model.ignored], groups)],
        confusions=_confusions(data, held_out, chances),
    )


@torch.no_grad()
def _held_out(model: FittedClassifier, data: Dataset, rows: Tensor) -> tuple[Tensor, np.ndarray]:
    """Those of the rows that were held out, and their probabilities.

    The rows come in the order of their hashes, so the first of them are a random part.
    """
    states, design = data.space.outputs.states, data.design
    if model.held_out is None or not (design.is_random or design.is_case_control):
        return rows[:0], np.zeros((0, states))
    positions = model.held_out.positions
    most = max(_ALWAYS_ROWS, min(_MOST_CELLS // states, _EDGE_VISITS // (1 + data.rules.edges)))
    rows = rows[torch.isin(rows, positions)][:most]
    if not len(rows):
        return rows, np.zeros((0, states))
    logits = model.held_out.outputs[pd.Index(positions.numpy()).get_indexer(pd.Index(rows.numpy()))]
    return rows, data.space.posterior(logits.double(), data.inputs[rows]).by_state().numpy()


def _confusions(data: Dataset, rows: Tensor, chances: np.ndarray) -> dict[str, Confusions]:
    is_fair = data.design.are_fair(rows)
    rows, chances = rows[is_fair], chances[is_fair.numpy()]
    if not len(rows):
        return {}
    is_shifted = data.proportions_sample_size or not data.design.is_random
    weight = (importance_weights(data, rows) if is_shifted else torch.ones(len(rows))).numpy()
    by_label = np.split(chances, np.cumsum(data.space.outputs.sizes)[:-1], 1)
    answers, found = data.space.answers(data.known[rows]).numpy().T, {}
    for name, states, own in zip(data.rules.outputs, answers, by_label, strict=True):
        at = np.flatnonzero(states >= 0)
        truth = (states[at, None] == np.arange(own.shape[1])).astype(float)
        clusters = None if data.groups is None else data.groups[rows].numpy()[at]
        if confusions := Confusions.of(truth, own[at], clusters, weight[at]):
            found[name] = confusions
    return found


def _group_columns(unused: pd.DataFrame, groups: np.ndarray | None) -> Iterator[str]:
    """Those of these columns that have equal cells, and always within one group."""
    if groups is None:
        return
    for name, cells in unused.items():
        if not holds_lists(cells):
            numbers = np.asarray(group_numbers(cells, len(cells)))
            pairs = pd.MultiIndex.from_arrays([numbers, groups])
            if len(np.unique(numbers)) == pairs.nunique() < len(cells):
                yield str(name)
