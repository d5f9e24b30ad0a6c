"""What `fit` is given besides X, checked and turned into numbers."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data import labels, validation
from semiprior.errors import DataError, counted, did_you_mean, some_of
from semiprior.evidence.evidence import Evidence
from semiprior.evidence.proportions import LabelSample, Shares
from semiprior.inference.factored import Factored
from semiprior.io.distinct import cell_texts
from semiprior.io.provenance import row_name, table_name, with_provenance
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.rules import Rules


def beside(table: pd.DataFrame, given: pd.DataFrame | None, rules: Rules) -> pd.DataFrame:
    """The inputs from the table and the labels from `given`, row by row."""
    inputs = [name for name in rules.inputs if name in table.columns]
    frame = table[inputs] if inputs else table.iloc[:, :0]
    if given is not None:
        if len(given) != len(table):
            raise DataError(
                f"X has {counted(len(table), 'row')}, but the labels have {len(given)}."
            )
        frame = pd.concat([frame, given.set_axis(table.index)], axis=1)
    return with_provenance(frame, table)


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
            warnings.warn(f"{table_name(frame)}: skipped {skipped}: {places}.", stacklevel=5)
    usable = np.delete(np.arange(len(frame)), impossible)
    return known, usable, np.union1d(cleared, impossible)


def with_derived(rules: Rules, known: Assignments) -> Assignments:
    """With the derived columns filled in, in the rows that have all their labels and inputs."""
    is_derived = np.array([column.is_derived for column in rules.theory.declared])
    is_known = known != UNKNOWN
    rows = is_known[:, ~is_derived].all(axis=1) & ~is_known.all(axis=1)
    if not rows.any():
        return known
    filled, given = known.copy(), torch.from_numpy(known[rows])
    filled[rows] = Factored(rules).posterior(torch.zeros(rules.width), given).given(given).mode
    return filled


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
    from semiprior.priors.weighted import value_weights  # priors load numba, which is slow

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


def on_proportions(sample: Tensor | None, by_label: dict[str, Tensor]) -> list[Evidence]:
    evidence: list[Evidence] = [] if sample is None else [LabelSample(sample)]
    return [*evidence, Shares(by_label)] if by_label else evidence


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
