"""Checks that a label column holds classes, and not missing-value marks, quantities or tags."""

import re
import shlex
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from semiprior.data.quantities import MOST_CLASSES, looks_measured
from semiprior.errors import DataError, shortened, some_of
from semiprior.io.cells import MARKS_OF_UNKNOWN, text_of, whole_number, without_point
from semiprior.io.distinct import DistinctCells, cell_texts, emptied
from semiprior.io.provenance import provenance_of, table_name
from semiprior.rules import Rules

# These are often real classes, even the commonest, so they only get a warning.
_OFTEN_CLASSES = ("none", "unknown", "missing")


_TAGS = re.compile(r"(O|[BIESLU]-\S+)( (O|[BIESLU]-\S+))+")
_MOST_ROWS = 2000
_MOST_LABELS = 100


def as_marks(unknown: Any) -> list[str] | None:
    """An estimator's argument, which is one mark or several."""
    if unknown is None:
        return None
    return [
        text_of(mark) for mark in (unknown if pd.api.types.is_list_like(unknown) else [unknown])
    ]


def without_marks(
    labels: pd.DataFrame, rules: Rules | None, unknown: Sequence[str] | None
) -> pd.DataFrame:
    """In Python, −1 is one of the marks, unless it is declared, or the labels are all −1 and 1."""
    declared = {column.name: column for column in rules.theory.declared} if rules else {}
    is_file = bool(provenance_of(labels).source)
    if is_file and not unknown:
        return labels
    values = (_texts(cells)[1] for _, cells in labels.items())
    are_signs = not rules and not is_file and set(chain(*values)) == {"-1", "1", ""}
    if are_signs and unknown is None:
        warnings.warn(
            "y has only −1 and 1, which count as two classes. If −1 means no label, pass "
            "unknown=-1. If it is a class, unknown=[] ends this warning.",
            stacklevel=4,
        )
    result = labels.copy(deep=False)
    for name, cells in labels.items():
        is_declared = name in declared and declared[name].position("-1") is not None
        marks = [*(unknown or ()), *([] if is_file or are_signs or is_declared else ["-1"])]
        if (kept := emptied(cells, marks)) is not cells:
            result[name] = kept
    return result


def check_classes(labels: pd.DataFrame, *, is_told: bool) -> None:
    """Of labels whose values nothing declares. With `is_told`, the user has named the marks."""
    for name, cells in labels.items():
        codes, texts = _texts(cells)
        counts = Counter(np.array(texts, object)[codes].tolist())
        # A column that has empty cells has a way to say "no label" already.
        is_settled = counts.pop("", 0) > 0 or is_told
        for text in (text for text in counts if _may_be_mark(text, counts)):
            problem = f"{table_name(labels)}: `{name}` is `{text}` in {counts[text]:,} of its rows"
            cure = (
                f"If that means no label, give --unknown={shlex.quote(text)} (`unknown` in Python)."
            )
            if not is_settled and not _is_likely_class(text, counts):
                raise DataError(
                    f"{problem}. {cure} If it is a class, give --unknown='' (unknown=[])."
                )
            warnings.warn(f"{problem}, which counts as a class. {cure}", stacklevel=5)


def check_new_classes(labels: pd.DataFrame, rules: Rules) -> None:
    """Of a table to score against: a value that training never saw is counted as a miss."""
    for column in (column for column in rules.theory.declared if not column.is_input):
        new = [t for t in cell_texts(labels[column.name])[1] if t and column.position(t) is None]
        for text in (text for text in new if without_point(text).casefold() in MARKS_OF_UNKNOWN):
            problem = f"`{column.name}` has `{text}`, which is no class of the model"
            cure = f"If it means no label, give --unknown={shlex.quote(text)}."
            raise DataError(f"{table_name(labels)}: {problem}. {cure}")
        if new:
            shown = some_of([f"`{shortened(text)}`" for text in new], 5)
            problem = f"`{column.name}` has {shown}, which the model never predicts"
            warnings.warn(f"{table_name(labels)}: {problem}.", stacklevel=2)


def _may_be_mark(text: str, counts: Counter[str]) -> bool:
    others = counts.keys() - {text}
    if text == "-1":
        return others != {"1"} and not any((whole_number(other) or 0) < 0 for other in others)
    return text.casefold() in MARKS_OF_UNKNOWN and not (text == "-" and "+" in others)


def _is_likely_class(text: str, counts: Counter[str]) -> bool:
    return 2 * counts[text] < counts.total() or text.casefold() in _OFTEN_CLASSES


def _texts(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, texts = cell_texts(cells)
    return codes, list(map(without_point, texts))


def check_not_quantities(labels: pd.DataFrame) -> None:
    for name in labels.columns[labels.nunique() > MOST_CLASSES]:
        if looks_measured(cells := DistinctCells.of(labels, name)):
            values, flag = cells.present(~cells.are_gaps), shlex.quote(f"{name}=category")
            raise DataError(
                f"{table_name(labels)}: `{shortened(name)}` has {len(values):,} different numbers, "
                f"such as `{shortened(values[0])}`, so it is a continuous quantity, and classes "
                "are needed. Predict it with `fit` or SemiSupervisedRegressor, or cut it into a "
                f"few bands. If the numbers are codes of classes, give --read-as {flag} "
                "(`read_as` in Python)."
            )


def suspect_labels(labels: pd.DataFrame) -> Iterator[str]:
    """A warning for each label that holds a tag for each word, and so a class for each row."""
    for name, column in labels.iloc[:, :_MOST_LABELS].items():
        cells = column.dropna().iloc[:_MOST_ROWS].tolist()
        if 2 * sum(bool(_TAGS.fullmatch(str(cell))) for cell in cells) > len(cells):
            yield (
                f"{table_name(labels)}: `{name}` looks like a tag for each word, and each of its "
                "cells is learnt as one class. To tag words, give it as --tags."
            )
