"""Explaining one row's prediction: the likeliest labels, its columns' effects, and the rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from semiprior.data.hints import votes_on
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.inference.factored import Factored
from semiprior.inference.layout import Layout
from semiprior.io.cells import Value, text_of
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import MAYBE, Assignments, truths
from semiprior.report.overruling import overruling, unconstrained_mode

Labels = dict[str, Value]


@dataclass(frozen=True)
class Alternative:
    probability: float
    labels: Labels


@dataclass(frozen=True)
class Contribution:
    """A cell's Shapley value. That of a text is the sum of its `words`'."""

    column: str
    value: Value | None
    effect: float
    words: dict[str, float]


@dataclass(frozen=True)
class AppliedRule:
    rule: str
    agrees: bool


@dataclass(frozen=True)
class Explanation:
    """One row's likeliest labels, and what made them so.

    Attributes:
        given: The labels that the row has filled in. They are kept.
        likeliest: The likeliest valid labels, best first.
        network_alone: Each label's own likeliest value, with no regard for the rules.
        overruled_by: The rules that those values break.
        explained: The labels that the `log_odds` are of. For a row that has all its labels, they
            are the model's own answer with those hidden.
        log_odds: The `baseline` plus the `contributions`. Both are None under blocks.
        rules: Those that the row's inputs bring into play, and whether the prediction obeys each.
    """

    given: Labels
    likeliest: list[Alternative]
    network_alone: Labels
    overruled_by: list[str]
    explained: Labels
    log_odds: float | None
    baseline: float | None
    contributions: list[Contribution]
    rules: list[AppliedRule]


def explain(
    model: SemiSupervisedClassifier, row: pd.DataFrame, count: int, of: Mapping[str, str] | None
) -> Explanation:
    rules, best = model.rules_, model.answers(row, model.encoded(row), row).assignments
    logits, known = model.logits(row), rules.encode(model.known_cells(row, row))

    def spelt(assignment: np.ndarray) -> Labels:
        states = dict(zip(rules.names, assignment.tolist(), strict=True))
        filled = [name for name in model.form_.spellings if states[name] != UNKNOWN]
        return {name: model.form_.spellings[name][states[name]] for name in filled}

    log_probs, top = Factored(rules).posterior(logits.double(), known).given(known).topk(count)
    likeliest = [
        Alternative(float(log_prob.exp()), spelt(assignment.numpy()))
        for log_prob, assignment in zip(log_probs[0], top[0], strict=True)
        if log_prob.isfinite()
    ]
    own = unconstrained_mode(rules, logits, known)
    culprits = list(map(str, overruling(rules, own, best)[0]))
    story = spelt(known[0]), likeliest, spelt(own[0]), culprits
    is_labelled = set(rules.labels) <= spelt(known[0]).keys()
    if is_labelled and rules.evaluator != "blocks":
        best = model.answers(row, model.encoded(row), None).assignments
    applied = list(_applied(model, row, best))
    if rules.evaluator == "blocks" and not of:
        return Explanation(*story, {}, None, None, [], applied)

    found = model.explanations(row, None if is_labelled else row, of=of)
    (labels,), (cells,) = found.labels.to_dict("records"), found.cells.to_dict("records")
    contributions = [
        Contribution(name, _plain(cells[name]), effect, found.words[0].get(name, {}))
        for name, effect in found.contributions.iloc[0].items()
        if effect or name in model.encoder_.spans
    ]
    return Explanation(
        *story,
        {name: value for name, value in labels.items() if pd.notna(value)},
        float(found.log_odds.iloc[0]),
        float(found.baseline.iloc[0]),
        sorted(contributions, key=lambda each: -abs(each.effect)),
        applied,
    )


def _plain(cell: object) -> Value | None:
    """A cell as JSON can hold it."""
    return None if pd.isna(cell) else cell if isinstance(cell, Value) else text_of(cell)


def _applied(
    model: SemiSupervisedClassifier, row: pd.DataFrame, answer: Assignments
) -> Iterator[AppliedRule]:
    """Binding rules that read an input and hang on the labels, then rules of thumb that vote."""
    theory, votes = model.rules_.theory, model.network_.votes
    is_input = np.array([each.is_input for each in theory.declared])
    reading = [x for x in theory.rules if is_input[[*theory.formulas.columns_of(x.formula)]].any()]
    cases = np.vstack([np.where(is_input, answer, UNKNOWN), answer])
    found = truths(theory, [rule.formula for rule in reading], cases)
    for rule, (before, after) in zip(reading, found, strict=True):
        if before == MAYBE:
            yield AppliedRule(str(rule), bool(after))
    if votes:
        states = Layout(theory.declared).one_hot(torch.from_numpy(answer)).float()
        for claim, weight in zip(
            votes_on(model.table(row), model.rules_), votes.weights, strict=True
        ):
            if len(claim.rows) and weight and claim.rule.belief is None:
                yield AppliedRule(str(claim.rule), bool(claim.chance(states)))
