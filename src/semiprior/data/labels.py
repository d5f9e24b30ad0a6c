"""Labels as the user gave them, so that predictions come back the same way."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from semiprior.data import label_checks
from semiprior.data.label_arrays import as_column, as_labels, checked_cells
from semiprior.data.label_lists import LabelList
from semiprior.data.taxonomy import ENDED
from semiprior.errors import DataError, RulesError, shortened, some_of
from semiprior.io import cells
from semiprior.io.cells import Value
from semiprior.io.provenance import require_columns, table_name
from semiprior.io.titles import with_titles
from semiprior.logic.core import encoding, limits
from semiprior.logic.core.columns import Column
from semiprior.logic.core.source import Source
from semiprior.logic.core.truth import Assignments
from semiprior.logic.language import writing
from semiprior.rules import Rules

Shape = Literal["vector", "matrix", "frame"]

_FEWEST_ROWS, _MOST_UNIQUE = 20, 200


@dataclass(frozen=True)
class LabelForm:
    """The shape that `y` had, and how it spelt each value of each label."""

    shape: Shape
    spellings: dict[str, list[Value]]
    listed: LabelList | None = None

    def unlisted(self, y: Any) -> Any:
        """`y` with a column for each label, if it has the column of lists in their place."""
        if self.listed is None:
            return y
        if not isinstance(y, pd.DataFrame):
            cells = as_column(y)
            return y if cells is None else self.listed.expanded(cells, [*self.spellings])
        y = with_titles(y, [self.listed.title])
        if self.listed.title not in y.columns or self.spellings.keys() <= {*y.columns}:
            return y
        return y.assign(
            **dict(self.listed.expanded(y[self.listed.title], [*self.spellings]).items())
        )

    def frame(self, rules: Rules, assignments: Assignments) -> pd.DataFrame:
        states = dict(zip(rules.names, assignments.T, strict=True))
        spelt = {
            name: encoding.values_at(each, states[name]) for name, each in self.spellings.items()
        }
        return pd.DataFrame(spelt)

    def like_y(self, labels: pd.DataFrame) -> Any:
        if self.listed:
            return self.listed.joined(labels).to_numpy()
        if self.shape == "frame":
            return labels
        return labels.iloc[:, 0].to_numpy() if self.shape == "vector" else labels.to_numpy()


def shape_of(y: pd.DataFrame | np.ndarray) -> Shape:
    if isinstance(y, pd.DataFrame):
        return "frame"
    return "vector" if y.ndim == 1 else "matrix"


def as_given(y: Any, rules: Rules | None, rows: int) -> pd.DataFrame | np.ndarray:
    """`y` in the shape that predictions will have. With rules, it may be None."""
    if y is None and rules:
        frame = pd.DataFrame(index=range(rows), columns=rules.outputs, dtype=object)
        y = frame.iloc[:, 0] if len(rules.outputs) == 1 else frame
    return _with_derived(y, rules) if rules and rules.derived else as_labels(y)


def label_frame(
    y: Any,
    rules: Rules | None,
    names: list[str] | None = None,
    unknown: Sequence[str] | None = None,
) -> pd.DataFrame:
    """`y` with a column for each label, and missing cells where it is unknown."""
    names = names or (rules.outputs if rules else None)
    y = _with_derived(y, rules) if rules and rules.derived else as_labels(y)
    if isinstance(y, pd.DataFrame):
        frame = y.rename(columns=str)
        if names:
            frame, wanted = with_titles(frame, names), set(names)
            require_columns(frame, names, "the rules declare as a label")
            frame = frame[[name for name in frame.columns if name in wanted]]
    else:
        frame = _from_array(y, names)
    return label_checks.without_marks(checked_cells(frame), rules, unknown)


def _with_derived(y: Any, rules: Rules) -> pd.DataFrame:
    """`y` may lack the derived columns or, beside one of those, the labels."""
    y = y.to_frame() if isinstance(y, pd.Series) and y.name in rules.outputs else as_labels(y)
    if not isinstance(y, pd.DataFrame):
        count = 1 if y.ndim == 1 else y.shape[1]
        fitting = [
            each for each in (rules.outputs, rules.labels, rules.derived) if len(each) == count
        ]
        if len(fitting) != 1:
            raise DataError(
                "with derived columns, it is unclear which columns y holds. Give a data frame, "
                f"with some of the titles {some_of(rules.outputs, 6)}."
            )
        y = _from_array(y, fitting[0])
    frame = with_titles(y.rename(columns=str), rules.outputs)
    require_columns(frame, rules.needed_among(frame), "the rules declare as a label")
    return frame.reindex(columns=rules.outputs)


def _from_array(array: np.ndarray, names: list[str] | None) -> pd.DataFrame:
    columns = array.reshape(len(array), 1) if array.ndim == 1 else array
    if names is None:
        names = ["y"] if array.ndim == 1 else [f"y{at}" for at in range(columns.shape[1])]
    if len(names) != columns.shape[1]:
        raise DataError(
            f"y needs a column for each of {len(names)} labels, not {columns.shape[1]}."
        )
    return pd.DataFrame(columns, columns=names, dtype=object)


def with_other_values(labels: pd.DataFrame) -> pd.DataFrame:
    """With one more row, in which a label that shows only `buyer` is `not buyer`."""
    found = (column for column in encoding.columns_found(labels) if len(column.values) == 1)
    others = pd.DataFrame({each.name: [f"not {each.values[0]}"] for each in found})
    return pd.concat([labels.astype(object), others], ignore_index=True)


def rules_without_constraints(labels: pd.DataFrame) -> Rules:
    """Each column is a label with the values found in it."""
    for name, column in labels.items():
        if any(isinstance(cell, float) and cell % 1 != 0 for cell in column.dropna().unique()):
            raise DataError(f"Unknown label type: `{name}` is continuous, and classes are needed.")
    columns = [_declarable(label, labels) for label in encoding.columns_found(labels)]
    try:
        return Rules(Source("<labels>", writing.declarations(columns)))
    except RulesError as error:
        problem = str(error).splitlines()[0].split(": ", 1)[1]
        raise DataError(f"{table_name(labels)}: these labels cannot be used: {problem}") from error


def _declarable(label: Column, labels: pd.DataFrame) -> Column:
    """The label as rules can declare it, unless its column plainly holds no classes."""
    where, values = f"{table_name(labels)}: `{shortened(label.name)}`", label.values
    is_unique = len(values) == len(labels)
    if len(values) > limits.VALUES or (is_unique and len(values) > _MOST_UNIQUE):
        raise DataError(
            f"{where} has {len(values):,} different values, such as `{shortened(values[0])}`. A "
            "label is a column of classes, not of ids or measurements."
        )
    for text in map(str, (label.name, *values)):
        if "\n" in text or "\r" in text:
            raise DataError(f"{where} has a line break in `{shortened(text)}`. Take it out.")
    if _FEWEST_ROWS < len(labels) == labels[label.name].count() < 2 * len(values):
        problem = f"has {len(values):,} classes in {len(labels):,} rows. Is it a column of classes?"
        warnings.warn(f"{where} {problem}", stacklevel=3)
    by_folded: dict[str, Value] = {}
    for value in values:
        if (twin := by_folded.setdefault(cells.folded(str(value)), value)) != value:
            problem = f"has both `{twin}` and `{value}`, which count as two classes"
            warnings.warn(f"{where} {problem}.", stacklevel=3)
            break
    is_huge = any(isinstance(value, int) and abs(value) > limits.MAGNITUDE for value in values)
    return Column(label.name, tuple(map(str, values))) if is_huge else label


def label_form(shape: Shape, rules: Rules, labels: pd.DataFrame) -> LabelForm:
    declared = {column.name: column for column in rules.theory.declared}
    seen = {name: _seen(declared[name], labels[name]) for name in labels.columns}
    # A yes/no label that no row shows is spelt like the others.
    examples = [found for name, found in seen.items() if declared[name].is_yes_no and found]
    spellings = {}
    for name, found in seen.items():
        if declared[name].is_yes_no:
            example = next(iter((found or (examples[0] if examples else {0: 0})).values()))
            defaults = _yes_no_like(example)
        else:
            as_text = any(
                isinstance(value, str) for value in (*found.values(), *declared[name].values)
            )
            defaults = [str(value) if as_text else value for value in declared[name].values]
            defaults = ["" if value == ENDED else value for value in defaults]
            found = {at: value for at, value in found.items() if isinstance(value, str) == as_text}
        spellings[name] = [found.get(at, default) for at, default in enumerate(defaults)]
    return LabelForm(shape, spellings)


def _seen(column: Column, cells_of_column: pd.Series) -> dict[int, Value]:
    """The commonest spelling of each value that occurs."""
    found: dict[int, Value] = {}
    for cell in cells_of_column.value_counts().loc[lambda counts: counts > 0].index:
        text = cells.text_of(cell)
        position, whole = column.position(text), cells.whole_number(text)
        value = cell.item() if isinstance(cell, np.generic) else cell
        if isinstance(value, float) and whole is not None:
            value = whole
        elif not isinstance(value, int | float):
            value = text if whole is None or text in column.values else str(whole)
        if position is not None:
            found.setdefault(position, value)
    return found


def _yes_no_like(example: Value) -> list[Value]:
    if not isinstance(example, str):
        return [False, True] if isinstance(example, bool) else [0, 1]
    pair = next(pair for pair in cells.SPELLINGS if example.casefold() in pair)
    case = str.upper if example.isupper() else str.title if example.istitle() else str.lower
    return [case(word) for word in pair]
