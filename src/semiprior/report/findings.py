"""What a fit's report shows, as numbers."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from semiprior.data.schema import RowSummary
from semiprior.decisions.calibration import Calibration
from semiprior.decisions.predictions import Predictions, predictions_from
from semiprior.decisions.scores import Scores, score
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.report.curves import Curves, curves_of
from semiprior.report.gallery import ClassPictures, Thumbnail, class_pictures, wrong_pictures
from semiprior.report.overruling import BusyLine, busiest_lines, overruling, unconstrained_mode
from semiprior.shares.wording import BASES, figures
from semiprior.tasks.classification import DESIGNS

_MOST_ROWS, _MOST_COUNTED = 2000, 50_000
# With blocks, each row costs a search by the solver.
_MOST_ROWS_TO_SEARCH = 50
_MOST_LINES = 25


@dataclass(frozen=True)
class Proportion:
    """One value of a label: its share of the labelled rows, if any, and its θ on the others.

    Attributes:
        estimate: Its share of the whole table with a 95% interval, in words, if labels back one.
    """

    name: str
    labelled: float | None
    theta: np.ndarray
    estimate: str = ""
    basis: str = ""


@dataclass(frozen=True)
class HeldOutFindings:
    scores: Scores
    calibration: Calibration
    wrong_pictures: list[Thumbnail]


@dataclass(frozen=True)
class Findings:
    """`sample` says which rows were predicted for the proportions and the rules."""

    held_out: HeldOutFindings | None
    proportions: list[Proportion]
    busiest: list[BusyLine]
    overruled: float
    sample: str
    curves: Curves | None
    pictures: list[ClassPictures]


def findings_of(
    model: SemiSupervisedClassifier, features: pd.DataFrame, labels: pd.DataFrame
) -> Findings:
    rules = model.rules_
    most = _MOST_ROWS_TO_SEARCH if rules.evaluator == "blocks" else _MOST_ROWS
    used = np.setdiff1d(_census(model).used, _census(model).skipped)
    has_label = labels.iloc[used].notna().any(axis=1).to_numpy()
    others = used if has_label.all() else used[~has_label]
    sample = features.iloc[_spaced(others, most)]

    logits, inputs = model.logits(sample), model.known_cells(sample)
    predicted = predictions_from(rules, model.form_, logits, inputs, skip=True, decode=True)
    own = unconstrained_mode(rules, logits, rules.encode(inputs))
    by_row = overruling(rules, own, predicted.assignments)
    labelled = used[has_label] if has_label.any() else used[:1]
    known = rules.encode(model.known_cells(*(t.iloc[labelled] for t in (features, labels))))
    graded, pictures = model.held_out_ and model.held_out_.graded, []
    if _shows_pictures(model):
        column, unlabelled = model.encoder_.pictures[0], sample[:0] if has_label.all() else sample
        pictures = class_pictures(column, features.iloc[labelled], known, unlabelled, predicted)
    return Findings(
        _held_out(model, features, labels, most),
        _proportions(predicted, known, _shares(model, features, labels)),
        busiest_lines(by_row),
        float(np.mean([bool(culprits) for culprits in by_row])),
        f"{len(sample):,} {'labelled' if has_label.all() else 'unlabelled'} rows",
        curves_of(graded, model.goal_.costs) if graded else None,
        pictures,
    )


def _shows_pictures(model: SemiSupervisedClassifier) -> bool:
    """Of several columns, none need show the row's labels."""
    return len(model.encoder_.pictures) == 1


def _spaced(positions: np.ndarray, most: int) -> np.ndarray:
    return positions[:: -(-len(positions) // most)]


def _held_out(
    model: SemiSupervisedClassifier, features: pd.DataFrame, labels: pd.DataFrame, most: int
) -> HeldOutFindings | None:
    if model.held_out_ is None or not DESIGNS[model.sampling].shows_negatives:
        return None
    some = _spaced(np.arange(len(model.held_out_.positions)), most)
    weight = np.ones(len(some))
    if graded := model.held_out_.graded:  # the rows count as they do in the verdict
        by_row = dict(
            zip(graded.evaluation.rows.tolist(), graded.evaluation.weight.tolist(), strict=True)
        )
        weight = np.array(
            [by_row.get(row, 0.0) for row in model.held_out_.positions[some].tolist()]
        )
    at = _census(model).used[model.held_out_.positions.numpy()[some]]
    logits = model.held_out_.outputs[some]
    rules, rows, truth = model.rules_, features.iloc[at], labels.iloc[at]
    predicted = predictions_from(
        rules,
        model.form_,
        logits,
        model.known_cells(rows),
        skip=True,
        decode=True,
        policy=model.model_.decision_rule.policy,
    )
    right, filled = predicted.against(truth)
    # Confidence is about the whole row, so a partly labelled row cannot test it.
    whole = filled.all(axis=1) & (weight > 0) & ~np.isnan(predicted.confidence)
    pictures = []
    if _shows_pictures(model):
        known = rules.encode(model.known_cells(rows, truth))
        pictures = wrong_pictures(model.encoder_.pictures[0], rows, known, predicted)
    return HeldOutFindings(
        score(predicted, truth, weight=weight),
        Calibration.of(predicted.confidence[whole], right[whole].min(axis=1), weight=weight[whole]),
        pictures,
    )


def _shares(
    model: SemiSupervisedClassifier, features: pd.DataFrame, labels: pd.DataFrame
) -> dict[tuple[str, str], tuple[str, str]]:
    """By label and value, the estimate in words and its basis, unless that would take long."""
    census = _census(model)
    is_whole = census.places is None and len(features) <= _MOST_COUNTED
    if not is_whole or model.rules_.evaluator == "blocks" or not model.held_out_:
        return {}
    kept = np.delete(np.arange(len(features)), census.skipped.astype(int))
    with warnings.catch_warnings(action="ignore"):  # the fit has given them
        found = model.shares(features.iloc[kept], labels.iloc[kept]).dropna(subset="low")
    return {
        (row.label, str(row.value)): (figures(row.share, row.low, row.high), BASES[row.basis])
        for _, row in found.iterrows()
    }


def _proportions(predicted: Predictions, known: Assignments, shares: dict) -> list[Proportion]:
    """The commonest values. A yes/no label shows only its yes."""
    found = []
    for column, states in zip(predicted.rules.theory.declared, known.T, strict=True):
        if column.is_input:
            continue
        states = states[states != UNKNOWN]
        counts = np.bincount(states, minlength=column.states)
        for state, value in enumerate(predicted.form.spellings[column.name]):
            if state or not column.is_yes_no:
                name = column.name if column.is_yes_no else f"{column.name} = {value}"
                theta = predicted.probabilities[column.name][:, state]
                share = float(counts[state] / len(states)) if len(states) else None
                estimate = shares.get((column.name, str(value)), ())
                found.append(Proportion(name, share, theta[np.isfinite(theta)], *estimate))
    return sorted(
        found, key=lambda each: -(each.labelled or 0) - each.theta.sum() / len(predicted.index)
    )[:_MOST_LINES]


def _census(model: SemiSupervisedClassifier) -> RowSummary:
    """Its positions are among the rows that were read, which may be some of a table's."""
    assert model.model_.schema.row_summary is not None
    return model.model_.schema.row_summary
