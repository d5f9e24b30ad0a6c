"""What `fit` is given besides X: checking it, and choosing the rows to learn from."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data import labels, validation
from semiprior.errors import DataError, counted, did_you_mean, some_of
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import cell_texts
from semiprior.logic.core.truth import Assignments
from semiprior.priors.weighted import value_weights
from semiprior.rules import Rules
from semiprior.tables.places import row_name, table_name
from semiprior.training.outcomes import Outcomes

# Training has too few steps to see more rows than this.
MOST_LABELLED, MOST_UNLABELLED = 100_000, 60_000


def beside(table: pd.DataFrame, given: pd.DataFrame | None, rules: Rules) -> pd.DataFrame:
    """The inputs from the table and the labels from `given`, row by row."""
    frame = table[[name for name in rules.inputs if name in table.columns]]
    if given is not None:
        if len(given) != len(table):
            raise DataError(
                f"X has {counted(len(table), 'row')}, but the labels have {len(given)}."
            )
        frame = pd.concat([frame, given.set_axis(table.index)], axis=1)
    frame.attrs = table.attrs
    return frame


def checked_rows(
    rules: Rules, frame: pd.DataFrame, *, skip: bool
) -> tuple[Assignments, np.ndarray, np.ndarray]:
    """The rows' assignments, the rows that can be learnt from, and those that `skip` touched."""
    known, cleared, impossible = validation.valid_assignments(rules, frame, skip=skip)
    for rows, what in [
        (cleared, "the labels of {} that break the rules"),
        (impossible, "{} whose inputs allow no valid label"),
    ]:
        if len(rows):
            places = some_of([row_name(frame, row) for row in rows], 5)
            skipped = what.format(counted(len(rows), "row"))
            warnings.warn(f"{table_name(frame)}: skipped {skipped}: {places}.", stacklevel=4)
    usable = np.delete(np.arange(len(frame)), impossible)
    return known, usable, np.union1d(cleared, impossible)


def most_unlabelled(outcomes: Outcomes, columns: int) -> int:
    """How many unlabelled rows of a table the recipe can afford to make targets for."""
    outputs = outcomes.layout.states if outcomes.classes is None else len(outcomes.classes)
    by_size = max(2000, min(2_500_000 // outputs, 12_000_000 // columns))
    return min(MOST_UNLABELLED, by_size, max(500, 50_000_000 // (1 + outcomes.rules.edges)))


def pool(usable: np.ndarray, has_label: np.ndarray, unlabelled: int, seed: int) -> np.ndarray:
    """The rows to learn from: all, or past the limits a random part."""
    random = np.random.default_rng(seed)
    parts = [(usable[has_label], MOST_LABELLED), (usable[~has_label], unlabelled)]
    return np.sort(np.concatenate([random.permutation(rows)[:most] for rows, most in parts]))


def label_sample(rules: Rules, sample: pd.DataFrame | None, *, skip: bool) -> Tensor | None:
    if sample is None:
        return None
    # A sample has no inputs, so the rules that mention one do not apply to it.
    frame = sample.assign(**dict.fromkeys(rules.inputs))
    known = validation.valid_assignments(rules, frame, skip=skip)[0]
    if (known == UNKNOWN).all():
        raise DataError(f"{table_name(sample)}: the label sample holds no label.")
    return torch.from_numpy(known[(known != UNKNOWN).any(axis=1)])


def shares(rules: Rules, form: labels.LabelForm, proportions: Any) -> dict[str, Tensor]:
    """For each label that `proportions` names, its values' shares in the order declared."""
    if proportions is None:
        return {}
    by_label = dict(proportions.items()) if hasattr(proportions, "items") else None
    if len(rules.labels) == 1 and (by_label is None or list(by_label) != rules.labels):
        by_label = {rules.labels[0]: proportions}
    if by_label is None:
        raise DataError("with several labels, `proportions` maps a label to its values' shares.")
    columns, found = {column.name: column for column in rules.theory.declared}, {}
    for name, given in by_label.items():
        if name not in rules.labels:
            raise DataError(f"no label is called `{name}`.{did_you_mean(str(name), rules.labels)}")
        weights = value_weights(columns[name], given).float()
        if not isinstance(given, Mapping | pd.Series | int | float):  # in the order of `classes_`
            weights = weights[np.argsort(np.argsort(form.spellings[name]))]
        found[name] = weights / weights.sum()
    return found


def group_numbers(groups: Any, rows: int) -> Tensor | None:
    """A row with no group is one of its own."""
    if groups is None:
        return None
    column = np.asarray(groups, object)
    if column.shape != (rows,):
        raise DataError(f"`groups` needs an entry for each of {rows} rows, not {column.shape}.")
    codes, texts = cell_texts(pd.Series(column))
    numbers = pd.factorize(np.array([text or None for text in texts], object))[0][codes]
    return torch.from_numpy(np.where(numbers < 0, len(texts) + np.arange(rows), numbers))
