"""Labels as the user gave them, so that predictions come back the same way."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from semiprior.errors import DataError
from semiprior.logic.core import encoding
from semiprior.logic.core.columns import Column
from semiprior.logic.core.source import Source
from semiprior.logic.core.truth import Assignments
from semiprior.logic.language import writing
from semiprior.rules import Rules
from semiprior.tables import cells
from semiprior.tables.cells import Value
from semiprior.tables.places import require_columns, table_name

Shape = Literal["vector", "matrix", "frame"]


@dataclass(frozen=True)
class LabelForm:
    """The shape that `y` had, and how it spelt each value of each label."""

    shape: Shape
    spellings: dict[str, list[Value]]

    def frame(self, rules: Rules, assignments: Assignments) -> pd.DataFrame:
        states = dict(zip(rules.names, assignments.T, strict=True))
        spelt = {
            name: encoding.values_at(each, states[name]) for name, each in self.spellings.items()
        }
        return pd.DataFrame(spelt)

    def like_y(self, labels: pd.DataFrame) -> Any:
        if self.shape == "frame":
            return labels
        return labels.iloc[:, 0].to_numpy() if self.shape == "vector" else labels.to_numpy()


def shape_of(y: Any) -> Shape:
    if isinstance(y, pd.DataFrame):
        return "frame"
    return "vector" if np.asarray(y, dtype=object).ndim == 1 else "matrix"


def none_known(rules: Rules, rows: int) -> Any:
    """A `y` with no label in it: a vector for one label, and a data frame for several."""
    frame = pd.DataFrame(index=range(rows), columns=rules.labels, dtype=object)
    return frame.iloc[:, 0] if len(rules.labels) == 1 else frame


def label_frame(y: Any, rules: Rules | None, names: list[str] | None = None) -> pd.DataFrame:
    """`y` with a column for each label. NaN and None are unknown, and so is −1 unless declared."""
    names = names or (rules.labels if rules else None)
    if y is None:
        raise DataError("fitting requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame):
        frame = y.rename(columns=str)
        if names:
            require_columns(frame, names, "the rules declare as a label")
            frame = frame[[name for name in frame.columns if name in set(names)]]
    else:
        frame = _from_array(y, names)
    if "source" in frame.attrs:  # in a file, only an empty cell is unknown
        return frame
    declared = {column.name: column for column in rules.theory.declared} if rules else {}
    unknown = frame.isin([-1, "-1"])
    for name in set(declared).intersection(frame.columns):
        unknown[name] &= declared[name].position("-1") is None
    return frame.astype(object).mask(unknown, None) if unknown.to_numpy().any() else frame


def _from_array(y: Any, names: list[str] | None) -> pd.DataFrame:
    array = np.asarray(y, dtype=object)
    if array.ndim not in (1, 2):
        raise DataError(f"y must have one or two dimensions, but has shape {array.shape}.")
    columns = array.reshape(len(array), 1) if array.ndim == 1 else array
    if names is None:
        names = ["y"] if array.ndim == 1 else [f"y{at}" for at in range(columns.shape[1])]
    if len(names) != columns.shape[1]:
        raise DataError(
            f"y needs a column for each of {len(names)} labels, not {columns.shape[1]}."
        )
    return pd.DataFrame(columns, columns=names, dtype=object)


def rules_without_constraints(labels: pd.DataFrame) -> Rules:
    """Each column is a label with the values found in it."""
    for name, column in labels.items():
        if any(isinstance(cell, float) and cell % 1 != 0 for cell in column.dropna().unique()):
            raise DataError(f"Unknown label type: `{name}` is continuous, and classes are needed.")
    columns = encoding.columns_found(labels)
    for label in columns:
        by_folded: dict[str, Value] = {}
        for value in label.values:
            if (twin := by_folded.setdefault(str(value).casefold(), value)) != value:
                problem = (
                    f"`{label.name}` has both `{twin}` and `{value}`, which count as two classes"
                )
                warnings.warn(f"{table_name(labels)}: {problem}.", stacklevel=2)
                break
    return Rules(Source("<labels>", writing.declarations(columns)))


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
