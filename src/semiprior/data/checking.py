"""The first step of reading: every row of a table, checked against the rules."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.data import intake, label_checks, labels, taxonomy
from semiprior.data.design import (
    SamplingDesign,
    are_dates,
    counted_rows,
    mask_from,
    times_from,
    weights_from,
)
from semiprior.data.encoding import input_features
from semiprior.data.options import ReadOptions
from semiprior.data.schema import numeric_inputs, with_numbers
from semiprior.data.source import TableSource
from semiprior.errors import DataError
from semiprior.evidence.evidence import Evidence
from semiprior.features.arrays import as_frame, dense
from semiprior.features.columns import Feature
from semiprior.features.images import are_images
from semiprior.io.provenance import require_columns, with_provenance
from semiprior.io.titles import with_titles
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.rules import Rules


@dataclass(frozen=True)
class CheckedTable:
    """A table whose labels obey the rules. Arrays have an entry for each of its rows.

    Attributes:
        is_array: Whether X goes to the network as it is. `table` then has no columns.
        table, inputs: X with the rules' numeric inputs as numbers, and their features.
        given: The labels as they came, and `known` as assignments.
        usable, skipped: The positions of the rows to learn from, and of those with invalid labels.
        is_even: Whether `usable` stands for the weights too, by repeating rows.
        priors: The evidence on the class proportions.
        annotators: The columns that hold votes, each with its label.
    """

    X: Any
    is_array: bool
    table: pd.DataFrame
    inputs: dict[str, Feature]
    rules: Rules
    form: labels.LabelForm
    given: pd.DataFrame
    known: Assignments
    usable: np.ndarray
    skipped: np.ndarray
    design: SamplingDesign
    is_even: bool
    groups: Tensor | None
    priors: list[Evidence]
    annotators: dict[str, str]

    @property
    def answers(self) -> Assignments:
        """`known` without the inputs."""
        return self.known[:, [not column.is_input for column in self.rules.theory.declared]]

    @property
    def has_label(self) -> np.ndarray:
        return (self.answers != UNKNOWN).any(axis=1)


def checked_table(source: TableSource, how: ReadOptions) -> CheckedTable:
    X = source.X
    is_array = not isinstance(X, pd.DataFrame) and (how.has_own_network or are_images(dense(X)))
    table = pd.DataFrame(index=range(len(dense(X)))) if is_array else as_frame(X)
    y = labels.as_given(source.y, how.rules, len(table))
    rules, given, sample, weight = _labels(y, source, how)
    titles = dict(zip(dict.fromkeys(source.annotators.values()), given.columns, strict=False))
    annotators = {
        **rules.knowledge.annotators,
        **{x: titles[y] for x, y in source.annotators.items()},
    }

    table = with_titles(table, [*rules.inputs, *annotators])
    require_columns(table, [*rules.inputs, *annotators], "the rules take as input")
    require_columns(table, [*how.kinds.keys() - set(given)], "`read_as` names")
    _check_ignored(X, how, rules)
    inputs = input_features(table, numeric_inputs(rules), how.kinds)
    X = (
        table
        if isinstance(X, pd.DataFrame) and {*rules.inputs, *annotators} - set(map(str, X))
        else X
    )
    table = with_numbers(table, inputs.values())

    frame = intake.beside(table, taxonomy.with_ends(given, rules), rules)
    if weight is not None and not weight.all():
        frame = frame.assign(**{name: frame[name].where(weight.numpy() > 0) for name in given})
    known, usable, skipped = intake.checked_rows(rules, frame, skip=how.skip_invalid)
    usable = usable if source.is_repeat is None else usable[~source.is_repeat[usable]]
    usable, is_even = counted_rows(weight, usable, may_repeat=not how.holds_out)
    form = labels.label_form(labels.shape_of(y), rules, _with_votes(given, source))
    form = replace(form, listed=source.listed)
    for name in set(rules.outputs).intersection(getattr(X, "columns", ())) if form.listed else ():
        raise DataError(f"`{name}` is both a column and an item of the lists. Rename one.")
    times, suggested = times_from(source.time, len(table)), mask_from(source.suggested, len(table))
    has_dates = are_dates(source.time, len(table))
    return CheckedTable(
        X,
        is_array,
        table,
        inputs,
        rules,
        form,
        given,
        intake.with_derived(rules, known),
        usable,
        skipped,
        replace(how.design, weight=weight, times=times, suggested=suggested, has_dates=has_dates),
        is_even,
        intake.group_numbers(source.groups, len(table)),
        intake.on_proportions(
            intake.label_sample(rules, sample, skip=how.skip_invalid),
            intake.shares(rules, form, source.proportions),
        ),
        annotators,
    )


def _labels(
    y: Any, source: TableSource, how: ReadOptions
) -> tuple[Rules, pd.DataFrame, pd.DataFrame | None, Tensor | None]:
    """The rules, `y` and the label sample with a column for each label, and the weights."""
    unknown = how.design.unknown_marks if how.unknown is None else how.unknown
    given = labels.label_frame(y, how.rules, unknown=unknown)
    for warning in label_checks.suspect_labels(given):
        warnings.warn(warning, stacklevel=1)
    weight = weights_from(source.weight, given.notna().any(axis=1).to_numpy())
    found = _with_votes(given if weight is None else given[weight.numpy() > 0], source)
    sample = None
    if source.label_sample is not None:
        sample = labels.label_frame(source.label_sample, how.rules, [*given.columns], how.unknown)
        found = with_provenance(pd.concat([found, sample], ignore_index=True), given)
    if how.rules:
        return how.rules, given, sample, weight
    undeclared = [name for name in found if how.kinds.get(name) != "category"]
    label_checks.check_not_quantities(found[undeclared])
    label_checks.check_classes(found, is_told=how.unknown is not None)
    return how.rules_for(how.design.label_values(found)), given, sample, weight


def _with_votes(given: pd.DataFrame, source: TableSource) -> pd.DataFrame:
    """With more rows for the annotators' answers, which also show what values the labels have."""
    if not source.annotators:
        return given
    titles = dict(zip(dict.fromkeys(source.annotators.values()), given.columns, strict=True))
    votes = [
        source.X[x].dropna().astype(object).to_frame(titles[label])
        for x, label in source.annotators.items()
    ]
    return with_provenance(pd.concat([given.astype(object), *votes], ignore_index=True), given)


def _check_ignored(X: Any, how: ReadOptions, rules: Rules) -> None:
    if how.ignored:
        titled = X if isinstance(X, pd.DataFrame) else pd.DataFrame()
        require_columns(titled, how.ignored, "`ignore` names")
    for name in set(how.ignored).intersection(rules.inputs):
        raise DataError(f"the rules take `{name}` as input, so it cannot be ignored.")
