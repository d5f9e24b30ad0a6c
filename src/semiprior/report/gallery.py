"""Thumbnails for a fit's report: of each class, and of the held-out rows that were wrong."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from semiprior.decisions.predictions import Predictions
from semiprior.io.pictures import picture_at
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments

_MOST_CLASSES, _LABELLED, _PREDICTED, _MOST_ERRORS = 50, 3, 6, 27
_SIDE, _QUALITY = 128, 75


@dataclass(frozen=True)
class Thumbnail:
    url: str
    name: str
    caption: str


@dataclass(frozen=True)
class ClassPictures:
    name: str
    labelled: list[Thumbnail]
    predicted: list[Thumbnail]


def class_pictures(
    column: str,
    labelled: pd.DataFrame,
    known: Assignments,
    others: pd.DataFrame,
    predicted: Predictions,
) -> list[ClassPictures]:
    """For the commonest values: some `labelled` rows, and `others` from the surest to the least."""
    found = []
    for at, state, name, chances in _values(predicted):
        ours = np.flatnonzero(predicted.assignments[: len(others), at] == state)
        ours = ours[np.argsort(-chances[ours], kind="stable")]
        found.append((name, np.flatnonzero(known[:, at] == state), ours, chances))
    found.sort(key=lambda each: -len(each[1]) - len(each[2]))
    return [
        ClassPictures(
            name,
            [_thumbnail(labelled, column, row, "labelled") for row in _evenly(given, _LABELLED)],
            [
                _thumbnail(others, column, row, f"{chances[row]:.0%}")
                for row in _evenly(ours, _PREDICTED)
            ],
        )
        for name, given, ours, chances in found[:_MOST_CLASSES]
        if len(given) or len(ours)
    ]


def wrong_pictures(
    column: str, rows: pd.DataFrame, known: Assignments, predicted: Predictions
) -> list[Thumbnail]:
    """The surest errors first, as those are the likeliest to have a wrong label."""
    rules, answers = predicted.rules, predicted.assignments
    are_wrong, found = (known != UNKNOWN) & (answers != UNKNOWN) & (known != answers), []
    order = np.argsort(-predicted.confidence, kind="stable")
    for row in order[are_wrong[order].any(axis=1)][:_MOST_ERRORS]:
        name = rules.names[at := int(are_wrong[row].argmax())]
        true, ours = (predicted.form.spellings[name][each[row, at]] for each in (known, answers))
        caption = f"{name}: " * (len(rules.outputs) > 1) + f"{true} taken for {ours}"
        found.append(_thumbnail(rows, column, row, caption))
    return found


def _values(predicted: Predictions) -> Iterator[tuple[int, int, str, np.ndarray]]:
    """Each value's column, state, name and probabilities. A yes/no label shows only its yes."""
    is_alone = len(predicted.rules.outputs) == 1
    for at, label in enumerate(predicted.rules.theory.declared):
        values = [] if label.is_input else predicted.form.spellings[label.name]
        for state, value in enumerate(values):
            if state or is_alone or not label.is_yes_no:
                yield (
                    at,
                    state,
                    f"{label.name} = {value}",
                    predicted.probabilities[label.name][:, state],
                )


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def _thumbnail(rows: pd.DataFrame, column: str, row: int, caption: str) -> Thumbnail:
    from semiprior.features.pictures import as_jpeg  # Pillow is an extra

    if pd.isna(cell := rows[column].iloc[row]) or not str(cell).strip():
        return Thumbnail("", "no picture", caption)
    content = base64.b64encode(as_jpeg(picture_at(rows, column, row), _SIDE, _QUALITY)).decode()
    return Thumbnail(f"data:image/jpeg;base64,{content}", str(cell), caption)
