"""Explaining one row's prediction: the likeliest labels, and the rules that changed them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.inference.factored import Factored
from semiprior.io.cells import Value
from semiprior.logic.core.columns import UNKNOWN
from semiprior.report.overruling import overruling, unconstrained_mode

Labels = dict[str, Value]


@dataclass(frozen=True)
class Alternative:
    probability: float
    labels: Labels


@dataclass(frozen=True)
class Explanation:
    """One row's likeliest labels, and the rules that changed them.

    Attributes:
        given: The labels that the row has filled in. They are kept.
        likeliest: The likeliest valid labels, best first.
        network_alone: Each label's own likeliest value, with no regard for the rules.
        overruled_by: The rules that those values break.
    """

    given: Labels
    likeliest: list[Alternative]
    network_alone: Labels
    overruled_by: list[str]


def explain(model: SemiSupervisedClassifier, row: pd.DataFrame, count: int) -> Explanation:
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
    return Explanation(spelt(known[0]), likeliest, spelt(own[0]), culprits)
