"""From logits to valid predictions, as a table."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from semiprior.circuits.budget import Budget
from semiprior.data import validation
from semiprior.data.labels import LabelForm
from semiprior.decisions.conformal import Guarantees
from semiprior.decisions.policy import Policy, decided
from semiprior.errors import DataError, SemipriorError, counted, some_of
from semiprior.inference.evaluators.listed import ListedEvaluator
from semiprior.inference.factored import Factored
from semiprior.io.provenance import row_name, table_name
from semiprior.logic.core import encoding
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.rules import Rules

_CELLS_AT_ONCE = 2_000_000
# A label that was given has probability 1, up to this.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Predictions:
    """A model's answer for each row of a table.

    Attributes:
        assignments: The valid assignments that were decided on: by default the most probable.
        confidence: The probability that the whole row is right. Under blocks, it and the
            `probabilities` are NaN for a row where sampling cannot tell them to within 0.1.
        probabilities: For each label, (rows, values), with the values as the rules declare them.
        given: The inputs and labels that the rows came with.
        check_basis: Raises an error if the guarantees do not hold for these rows.
    """

    rules: Rules
    form: LabelForm
    index: pd.Index
    assignments: Assignments
    confidence: NDArray[np.float64]
    probabilities: dict[str, NDArray[np.float64]]
    guarantees: Guarantees = Guarantees(reason="these predictions come from no fitted model")
    given: Assignments | None = None
    check_basis: Callable[[], None] | None = field(default=None, repr=False, compare=False)

    @property
    def labels(self) -> pd.DataFrame:
        """The assignments' labels, spelt as in the training table."""
        return self.form.frame(self.rules, self.assignments).set_axis(self.index)

    def sure_labels(
        self, min_confidence: float = 0.0, max_error: float | None = None
    ) -> pd.DataFrame:
        """The labels, with each left empty if its own probability is below `min_confidence`.

        In a taxonomy, a row so keeps the levels that the model is sure of. With `max_error`, whole
        rows are left empty, so that at most that share of the others is wrong.
        """
        if not 0 <= min_confidence <= 1:
            raise SemipriorError(
                f"a confidence lies between 0 and 1, and {min_confidence} does not."
            )
        sure, rows = self.assignments.copy(), np.arange(len(self.assignments))
        for at, name in enumerate(self.rules.names):
            if min_confidence and name in self.probabilities:
                chances = self.probabilities[name][rows, sure[:, at]]
                sure[~(chances >= min_confidence - _ROUNDING), at] = UNKNOWN
        if max_error is not None:
            least = self.guarantees.least_confidence(max_error)
            if self.check_basis:
                self.check_basis()
            if least > 1:
                problem = f"even the surest held-out rows do not show an error below {max_error:g}"
                warnings.warn(f"{problem}, so no row is filled in. Label more.", stacklevel=2)
            unsure = ~(self.confidence >= least)
            sure[unsure] = UNKNOWN if self.given is None else self.given[unsure]
        return self.form.frame(self.rules, sure).set_axis(self.index)

    def sets(self, coverage: float) -> pd.DataFrame:
        """For each label, a tuple of values, the likeliest first.

        In at least this share of rows, each label's true value is among its set.
        """
        least, columns = self.guarantees.least_probability(coverage), {}
        if self.check_basis:
            self.check_basis()
        for name, values in self.form.spellings.items():
            chances, answers = (
                self.probabilities[name],
                self.assignments[:, self.rules.names.index(name)],
            )
            is_in = ((chances >= least) & (chances > 0)) | (
                answers[:, None] == np.arange(len(values))
            )
            is_in |= np.isnan(chances) & (answers != UNKNOWN)[:, None]
            orders = np.argsort(-chances, axis=1, kind="stable")
            rows = zip(orders, is_in, strict=True)
            columns[name] = [tuple(values[at] for at in order[kept[order]]) for order, kept in rows]
        return pd.DataFrame(columns, self.index)

    def probability_table(self) -> pd.DataFrame:
        """`P(name)` for a yes/no label, and `P(name=value)` for the rest."""
        columns = {}
        for column in self.rules.theory.declared:
            if column.is_input:
                continue
            by_value = self.probabilities[column.name].T
            if column.is_yes_no:
                columns[f"P({column.name})"] = by_value[1]
            else:
                names = (f"P({column.name}={value})" for value in self.form.spellings[column.name])
                columns.update(zip(names, by_value, strict=True))
        return pd.DataFrame(columns, index=self.index)

    @property
    def label_states(self) -> Assignments:
        """The assignments without their inputs."""
        return self.assignments[:, [not each.is_input for each in self.rules.theory.declared]]

    def states_of(self, truth: pd.DataFrame) -> Assignments:
        """A table's labels in that form. Below −1 stands a value that the rules do not know."""
        labels = [column for column in self.rules.theory.declared if not column.is_input]
        known = encoding.encode(labels, truth)
        if (known == UNKNOWN).all():
            raise DataError(
                f"{table_name(truth)}: no row is labelled, so there is nothing to score."
            )
        return known

    def against(self, truth: pd.DataFrame) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each row and label: is the prediction right, and is the truth known?"""
        known = self.states_of(truth)
        return (self.label_states == known) & (known >= 0), known != UNKNOWN


def _known(rules: Rules, frame: pd.DataFrame) -> Assignments:
    """A label whose value the rules do not know counts as empty."""
    known = rules.encode_leniently(frame)
    encoding.refuse_strange_values(
        rules.theory.declared, frame, validation.without_labels(rules, known)
    )
    if (rows := np.flatnonzero((known == encoding.NO_SUCH_VALUE).any(axis=1))).size:
        places = some_of([row_name(frame, row) for row in rows.tolist()], 5)
        problem = f"labels with values that the model does not know were predicted afresh: {places}"
        warnings.warn(f"{table_name(frame)}: {problem}.", stacklevel=5)
    return known.clip(min=UNKNOWN)


@lru_cache(maxsize=4)
def _space_of(rules: Rules, budget: Budget) -> Factored:
    """Making it takes longer than answering a row. The rules' `budget` may have been changed."""
    return Factored(rules)


def _answers(
    space: Factored, logits: Tensor, given: Tensor, policy: Policy | None, *, decode: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Some rows' assignments, their confidence, and each state's probability."""
    if decode and policy is None and isinstance(space.evaluator, ListedEvaluator):
        is_free = not space.has_inputs and bool((given == UNKNOWN).all())
        modes, chances, marginals = space.evaluator.decoded(
            space.extended(logits.double()), given[:, :0] if is_free else given
        )
        by_state = space.outputs.probabilities(marginals[:, : space.outputs.width])
        return modes[:, : space.columns], chances, by_state.clamp_(0, 1)
    posterior = space.posterior(logits.double(), given).given(given)
    modes = decided(policy, space, posterior, given) if decode else given
    whole, by_state = posterior.probabilities(modes)
    return modes, whole if decode else posterior.log_sum().isfinite().double(), by_state


@torch.no_grad()
def predictions_from(
    rules: Rules,
    form: LabelForm,
    logits: Tensor,
    frame: pd.DataFrame,
    *,
    skip: bool,
    decode: bool,
    policy: Policy | None = None,
) -> Predictions:
    """`frame` holds the inputs and any known labels. Without `decode`, only probabilities count."""
    known = _known(rules, frame) if skip else rules.encode(frame)
    space = _space_of(rules, rules.budget)
    size = min(2048, max(16, _CELLS_AT_ONCE // space.outputs.width))
    chunks = zip(logits.split(size), torch.tensor(known).split(size), strict=True)
    answers = (_answers(space, *chunk, policy, decode=decode) for chunk in chunks)
    modes, confidences, per_state = map(torch.cat, zip(*answers, strict=True))
    assignments, confidence = modes.numpy(), confidences.numpy()

    has_none = (assignments == UNKNOWN).all(axis=1) if decode else confidence == 0
    if (unanswered := np.flatnonzero(has_none)).size:
        if not skip:
            raise validation.breach_error(rules, frame, known, unanswered)
        places = some_of([row_name(frame, row) for row in unanswered.tolist()], 5)
        problem = f"left {counted(len(unanswered), 'row')} with no valid label empty"
        warnings.warn(f"{table_name(frame)}: {problem}: {places}.", stacklevel=4)
        confidence[unanswered], per_state[unanswered] = 0, torch.nan
    by_label = zip(rules.outputs, per_state.split(space.outputs.sizes, dim=1), strict=True)
    probabilities = {name: values.numpy() for name, values in by_label}
    return Predictions(
        rules, form, frame.index, assignments, confidence, probabilities, given=known
    )
