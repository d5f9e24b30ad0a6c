"""`shares`: from a table, its labels and a model to each value's share with an interval."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from semiprior.data import intake, taxonomy
from semiprior.data.design import mask_from
from semiprior.data.label_checks import check_new_classes
from semiprior.data.label_tables import PICKED
from semiprior.errors import DataError, counted
from semiprior.estimators.predictor import Predictor
from semiprior.estimators.refusals import NewRows
from semiprior.io.distinct import cell_texts
from semiprior.io.provenance import table_name
from semiprior.io.titles import with_titles
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import NO_SUCH_VALUE
from semiprior.shares.estimate import LabelledRows
from semiprior.shares.periods import groups_by
from semiprior.shares.record import are_picked_by_cluster, row_hashes

COLUMNS = ["label", "value", "by", "share", "low", "high", "basis"]

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class _Table:
    """A table with a row for each item, its labels, and how each labelled row came to be so.

    Attributes:
        is_sampled: Whether a table of labels gave its label, and so said how it was picked.
        is_copy: Whether it only shares the key of a row that such a table labelled.
    """

    X: Any
    labels: pd.DataFrame
    is_active: np.ndarray
    is_sampled: np.ndarray
    is_copy: np.ndarray


def shares_of(
    model: Predictor,
    X: Any,
    y: Any,
    by: Any,
    tables: Sequence[pd.DataFrame] = (),
    suggested: Any = None,
    *,
    is_random: bool = True,
) -> pd.DataFrame:
    """A row for each group, label and value. `is_random` is said of the model's sampling design."""
    table = _joined(model, X, y, tables, suggested)
    cells = model.encoder_.table(table.X)
    if not len(cells):
        raise DataError(f"{table_name(cells)}: there is no row to count.")
    groups = groups_by(cells, by, model.encoder_)
    states, values = _states(model, table)
    has_label = (states != UNKNOWN).any(1)
    chances, hashes = _predicted(model, table.X, has_label)
    is_valid = np.isfinite(chances).all(1)
    groups = {key: rows[is_valid[rows]] for key, rows in groups.items() if is_valid[rows].any()}
    rows = _as_trained(model, table, has_label & is_valid, chances, hashes, is_random=is_random)
    states[table.is_copy | ~is_valid] = UNKNOWN
    stored = model.model_.record.confusions if model.model_.record else {}

    found, start, unlike = [], 0, set()
    for name, own in zip(model.rules_.outputs, states.T, strict=True):
        size = len(model.form_.spellings[name])
        new = len(values[name]) - size
        part, start = np.pad(chances[:, start : start + size], [(0, 0), (0, new)]), start + size
        label = replace(rows, states=own, chances=part, stored=None if new else stored.get(name))
        for key, at in groups.items():
            if not (is_sample := label.is_sample_of(at)):
                unlike.add(key)
            interval, basis = label.shares(at, is_sample=is_sample)
            by_value = zip(values[name], *interval, strict=True)
            found += [(name, value, key, *figures, basis) for value, *figures in by_value]
    if unlike:
        where = f" in {counted(len(unlike), 'group')}" if by is not None else ""
        warnings.warn(
            f"{table_name(cells)}: the labelled rows are no random sample of the rest{where}, so "
            "they are only counted. Label a random sample of this whole table.",
            stacklevel=4,
        )
    frame = pd.DataFrame(found, columns=COLUMNS, dtype=object)
    return frame.astype(dict.fromkeys(["share", "low", "high"], float))


def _joined(
    model: Predictor, X: Any, y: Any, tables: Sequence[pd.DataFrame], suggested: Any
) -> _Table:
    cells = model.encoder_.table(X)
    labels = model.known_labels(pd.DataFrame(index=cells.index) if y is None else y)
    if len(labels) != len(cells):
        raise DataError(f"X has {counted(len(cells), 'row')}, but the labels have {len(labels)}.")
    none, chosen = np.zeros(len(cells), bool), mask_from(suggested, len(cells))
    is_active = none if chosen is None else chosen.numpy()
    if PICKED in (titled := with_titles(cells, [PICKED])):
        is_active = is_active | (titled[PICKED].astype(str).str.lower() == "active").to_numpy()
    if not tables and not model.has_judgements(X):
        return _Table(X, labels, is_active, none, none)
    X, found, items = model.joined(X, y, tables)
    is_sampled = found.labels.notna().any(axis=1).to_numpy() & labels.isna().all(axis=1).to_numpy()
    # A label that reaches every equal row would make common rows count more than once.
    is_copy = is_sampled & pd.Series(items).duplicated().to_numpy()
    kept = ~found.is_repeat
    masks = (each[kept] for each in (is_active | found.is_active, is_sampled, is_copy))
    return _Table(X[kept], model.known_labels(found.labels[kept]), *masks)


def _states(model: Predictor, table: _Table) -> tuple[np.ndarray, dict[str, list]]:
    """Each row's true states, and each label's values. Those that training never saw come last."""
    rules, values = model.rules_, dict(model.form_.spellings)
    frame = intake.beside(model.table(table.X), taxonomy.with_ends(table.labels, rules), rules)
    known = rules.encode(frame) if model.declares_values_ else rules.encode_leniently(frame)
    known = intake.with_derived(rules, known) if rules.derived else known
    states = known[:, [rules.names.index(name) for name in rules.outputs]].astype(int)
    if (states == NO_SUCH_VALUE).any():
        check_new_classes(frame[rules.labels], rules)
    for name, own in zip(rules.outputs, states.T, strict=True):
        if (is_new := own == NO_SUCH_VALUE).any():
            codes, texts = cell_texts(frame[name][is_new])
            numbers, new = pd.factorize(np.array(texts, object)[codes])
            own[is_new], values[name] = len(values[name]) + numbers, [*values[name], *new]
    return states, values


def _predicted(model: Predictor, X: Any, has_label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every row's probabilities, without regard to its labels, and the labelled rows' hashes."""
    chances, hashes, seen = [], [], []
    for rows, part in _batches(X, len(has_label)):
        features, at = model.checked_features(part), np.flatnonzero(has_label[rows])
        by_label = model.answers(part, features, None, decode=False).probabilities
        chances.append(np.hstack([*by_label.values()], dtype=np.float32))
        hashes.append(np.zeros(len(features), int))
        table = model.encoder_.table(part).iloc[at]
        hashes[-1][at] = row_hashes(model.encoder_, table, features[at])
        seen.append(NewRows.of(model.model_, part, features, promises=False))
    if not model.allow_drift:
        reduce(add, seen).check(model.model_)
    return np.concatenate(chances), np.concatenate(hashes)


def _batches(X: Any, count: int) -> Iterator[tuple[slice, Any]]:
    if count <= _ROWS_AT_ONCE or not isinstance(X, pd.DataFrame):
        yield slice(None), X
        return
    for start in range(0, count, _ROWS_AT_ONCE):
        yield (rows := slice(start, start + _ROWS_AT_ONCE)), X.iloc[rows]


def _as_trained(
    model: Predictor,
    table: _Table,
    has_label: np.ndarray,
    chances: np.ndarray,
    hashes: np.ndarray,
    *,
    is_random: bool,
) -> LabelledRows:
    """What the model recalls of the labelled rows. It puts their out-of-fold `chances` in place."""
    record, rows = model.model_.record, np.flatnonzero(has_label)
    is_fair = has_label & ~table.is_active & ~table.is_copy
    if record is None:  # an earlier release's, which may have learnt from any of them
        return LabelledRows(
            np.zeros(0), chances, is_fair & is_random, has_label, is_active=table.is_active
        )
    is_fair &= is_random | table.is_sampled
    entries = record.find(hashes[rows])
    known, entries = rows[entries >= 0], entries[entries >= 0]
    if not record.is_ambiguous:
        is_fair[known] &= record.is_random[entries] > 0
    elif not record.is_random.all():  # only a table of labels can then tell how a row was picked
        is_fair &= table.is_sampled & is_random
    is_seen, places = np.zeros(len(has_label), bool), record.places[entries]
    is_seen[known[places < 0]] = True
    chances[known[places >= 0]] = np.exp(record.log_chances[places[places >= 0]].astype(float))
    if not record.is_whole and len(known):
        is_seen = has_label

    recalled = len(record.hashes) + np.arange(len(has_label))
    recalled[known] = record.clusters[entries]
    named = model.encoder_.table(table.X).filter(record.groups)
    groups = (np.asarray(intake.group_numbers(cells, len(cells))) for _, cells in named.items())
    picked = [each for each in groups if are_picked_by_cluster(each, is_fair)]
    clusters = min([*picked, recalled], key=lambda each: len(np.unique(each[is_fair])))
    is_mostly_old = 2 * is_fair[known].sum() > is_fair.sum()
    rate = record.rate if is_mostly_old else 0.0
    is_active = has_label & ~is_fair if is_random else table.is_active
    skips = not record.is_by_time and not record.is_ambiguous
    return LabelledRows(np.zeros(0), chances, is_fair, is_seen, skips, clusters, rate, is_active)
