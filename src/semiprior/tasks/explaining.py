"""Explaining a classifier: the Shapley values of a prediction's log-odds, and importances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from semiprior.attribution.background import Background
from semiprior.attribution.contributions import Contributions, Explainer
from semiprior.attribution.importance import (
    MOST_COLUMNS,
    Importance,
    affordable_rows,
    importances_of,
)
from semiprior.attribution.mixing import Mixer
from semiprior.attribution.shapley import Mask
from semiprior.errors import SemipriorError, rounded, shortened
from semiprior.inference.factored import Factored
from semiprior.inference.random_state import borrowed_random_state
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.tasks.fitted import FittedClassifier
from semiprior.training.loop import outputs_of

# Rules can make an answer certain, and its log-odds infinite. They stop at a million to one.
MOST_LOG_ODDS = float(np.log(1e6))

_SHUFFLED_ROWS, _EDGE_VISITS = 4000, 20_000_000
_LEAST_REASON = 0.005


@dataclass(frozen=True)
class Explanations:
    """Why a model answers as it does for each row of a table, in Shapley values of log-odds.

    A row's `contributions` add up to its `log_odds` less its `baseline`. They are all NaN for a
    row with nothing to explain.

    Attributes:
        labels: The labels whose log-odds are explained, against all other answers together.
        contributions: A column for each of X's, and for each label that some row came with.
        baseline: The labels' mean log-odds on the `background`.
        words: For each row and each column of text, its contribution by word.
        cells: The values that the contributions are of.
        background: Made-up rows, whose columns are each spread like those of training.
        unit: The size of a large contribution. A regressor's are in its target's own unit, and
            `labels` then holds the predictions that they add up to.
    """

    labels: pd.DataFrame
    contributions: pd.DataFrame
    baseline: pd.Series
    words: list[dict[str, dict[str, float]]]
    cells: pd.DataFrame
    background: pd.DataFrame
    unit: float = 1.0

    @property
    def log_odds(self) -> pd.Series:
        return self.baseline + self.contributions.sum(axis=1).to_numpy()

    def reasons(self, count: int) -> pd.DataFrame:
        """`reason_1` to `reason_count`, such as `contract = monthly (+0.81)`, strongest first."""
        found = np.full((len(self.words), count), None)
        for row, reasons in enumerate(found):
            for at, (cause, effect) in enumerate(self.causes(row)[:count]):
                reasons[at] = f"{cause} ({rounded(effect, self.unit, '+')})"
        titles = [f"reason_{at + 1}" for at in range(count)]
        return pd.DataFrame(found, self.contributions.index, titles, dtype="string")

    def causes(self, row: int) -> list[tuple[str, float]]:
        """For the row at this position, each cell and word that has an effect, strongest first."""
        found, cells = [], self.cells.iloc[row : row + 1].astype(object).iloc[0]
        for (name, effect), cell in zip(self.contributions.iloc[row].items(), cells, strict=True):
            if words := self.words[row].get(name):
                found += [(f'{name} contains "{shortened(x, 60)}"', words[x]) for x in words]
            elif abs(effect) >= _LEAST_REASON * self.unit:
                text = "" if pd.isna(cell) else f"{cell:.7g}" if isinstance(cell, float) else cell
                said = f"= {shortened(text, 60)}" if text != "" else "is empty"
                found.append((f"{name} {said}", effect))
        clear = [each for each in found if abs(each[1]) >= _LEAST_REASON * self.unit]
        return sorted(clear, key=lambda each: -abs(each[1]))


class ClassifierExplainer:
    """Explains the log-odds of some labels, under the rules.

    A rule that binds the answer does not apply where its input is the background's, and a label
    that the row came with is then unknown. So no coalition rules out the row's own answer.
    """

    def __init__(
        self, model: FittedClassifier, given: Assignments, device: str, *, is_own_network: bool
    ) -> None:
        """`given` has the inputs and the known labels of the rows to explain."""
        rules = model.schema.rules
        if rules.evaluator == "blocks":
            raise SemipriorError(
                "the rules are too hard to compile whole, so an answer has no exact log-odds to "
                "share out among the columns. A larger budget for the compiler may do it."
            )
        self._model, self._space = model, Factored(rules)
        self._type = torch.float32 if is_own_network else torch.float64  # as in predicting
        self._network: torch.nn.Module = model.network
        if not is_own_network:  # one row does not repay loading numba
            self._network = model.compiled if len(given) > 1 else model.in_double
        self.known = model.schema.form.frame(rules, given).dropna(axis=1, how="all")
        self.mixer = Mixer(model.encoder, [*_read_by(model), *self.known.columns])
        choices = [x.name for x in rules.knowledge.theory.declared if x.is_input and x.cuts is None]
        self.background = Background.of(self.mixer, model.summary, choices)
        self._explainer = Explainer(self.mixer, self.background, device)
        # For each of the rules' columns that the mixed rows have, its place among theirs.
        self._sources = {
            at: self.mixer.columns.index(each.source)
            for at, each in enumerate(rules.theory.declared)
            if each.source in self.mixer.kept
        }

    @torch.no_grad()
    def explain(
        self, table: pd.DataFrame, encoded: Tensor, answers: Assignments
    ) -> Iterator[Contributions | None]:
        """For each row of the schema's table in turn, or None if no answer is asked about."""
        cells = self.mixer.cells(table.assign(**dict(self.known.set_axis(table.index).items())))
        for row, answer in enumerate(torch.from_numpy(answers)):
            own = cells[row : row + 1], encoded[row : row + 1], partial(self._log_odds, answer)
            is_asked = bool((answer != UNKNOWN).any())
            yield self._explainer.explain(*own) if is_asked else None

    def _log_odds(
        self, answer: Tensor, table: pd.DataFrame, encoded: Tensor, is_absent: Mask
    ) -> np.ndarray:
        logits = _logits(self._model, self._network, table, encoded.to(self._type))
        states = self._space.rules.encode_leniently(table)
        for at, source in self._sources.items():
            states[is_absent[:, source], at] = UNKNOWN
        known = torch.from_numpy(states)
        posterior = self._space.posterior(logits, known).given(known)
        log_prob = posterior.log_prob(answer.expand_as(known)).clamp(max=0)
        log_odds = log_prob - (-log_prob.expm1()).log()
        return log_odds.clamp(-MOST_LOG_ODDS, MOST_LOG_ODDS).numpy()


@torch.no_grad()
def importances(
    model: FittedClassifier,
    table: pd.DataFrame,
    encoded: Callable[[Tensor], Tensor],
    distinct: np.ndarray,
) -> list[Importance]:
    """On some of the `distinct` training rows. Empty if they would take too long."""
    rules = model.schema.rules
    mixer, space = Mixer(model.encoder, _read_by(model)), Factored(rules)
    if model.encoder.features is None or len(mixer.columns) > MOST_COLUMNS:
        return []
    if rules.evaluator == "blocks":
        return []

    def probabilities(mixed: pd.DataFrame, features: Tensor) -> np.ndarray:
        inputs = rules.encode_leniently(mixed)
        posterior = space.posterior(_logits(model, model.network, mixed, features), inputs)
        by_state = posterior.by_state()
        if rules.has_inputs:
            by_state[posterior.log_sum().isneginf()] = torch.nan
        return by_state.numpy()

    budget = min(_SHUFFLED_ROWS, _EDGE_VISITS // (1 + rules.edges))
    rows = np.random.default_rng(0).permutation(distinct)
    rows = rows[: affordable_rows(len(mixer.columns), budget)]
    some = model.schema.table(table.iloc[rows])
    features = encoded(torch.from_numpy(rows))
    with borrowed_random_state():  # the user's own network may draw
        return importances_of(mixer, some, features, probabilities, model.values)


def _read_by(model: FittedClassifier) -> list[str]:
    return [*model.schema.rules.inputs, *model.encoder.annotators]


def _logits(
    model: FittedClassifier, network: nn.Module, table: pd.DataFrame, encoded: Tensor
) -> Tensor:
    return model.logits_as_read(table, encoded, outputs_of(network, encoded)).double()
