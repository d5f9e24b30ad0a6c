"""Abduction: the most probable valid completion of partly labelled rows, from labels alone."""

import numpy as np
import pandas as pd
import torch

from semiprior.data import labels, validation
from semiprior.errors import DataError
from semiprior.inference.factored import Factored
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.provenance import require_columns
from semiprior.io.titles import with_titles
from semiprior.logic.core.columns import UNKNOWN
from semiprior.rules import Rules

_STEPS = 100
_MOST_ROWS = 2000


@torch_defaults()
def complete(rules: Rules, table: pd.DataFrame) -> pd.DataFrame:
    """The table, with each empty label filled in by the row's most probable valid completion.

    Probable means common among the table's complete rows. Where none of those agrees with a
    row, the valid label is chosen under each value's frequency. Features are not used: for that,
    fit a model and give `predict` the known labels.

    >>> rules = Rules.parse("label bird, flies\\nflies -> bird")
    >>> complete(rules, pd.DataFrame({"bird": [None], "flies": ["yes"]})).bird[0]
    'yes'
    """
    if not len(table):
        raise DataError("the table has no rows.")
    names = [each.source for each in rules.theory.declared]
    table = with_titles(table, names)
    needed = {*names}.difference(rules.outputs).union(rules.needed_among(table))
    require_columns(table, [name for name in names if name in needed], "the rules declare")
    given = labels.label_frame(table, rules)
    frame = table.assign(**{name: given[name] for name in given.columns})
    known = validation.valid_assignments(rules, frame, skip=False)[0]
    distinct, copies, counts = np.unique(known, axis=0, return_inverse=True, return_counts=True)
    is_input = np.array([column.is_input for column in rules.theory.declared])
    is_whole = ((distinct != UNKNOWN) | is_input).all(axis=1)

    completed, waiting = distinct.copy(), []
    commonest = distinct[is_whole][np.argsort(-counts[is_whole], kind="stable")]
    for row in np.flatnonzero(~is_whole):
        agrees = ((commonest == distinct[row]) | ((distinct[row] == UNKNOWN) & ~is_input)).all(
            axis=1
        )
        if agrees.any():
            completed[row] = commonest[agrees.argmax()]
        else:
            waiting.append(row)
    if waiting:
        space, partial = Factored(rules), distinct[waiting]
        logits = _frequency_logits(space, known)
        completed[waiting] = space.posterior(logits, partial).given(partial).mode.numpy()
    assignments = completed[copies.ravel()]
    if (impossible := np.flatnonzero((assignments == UNKNOWN).all(axis=1))).size:
        raise validation.breach_error(rules, frame, known, impossible)
    filled = (
        labels.label_form("frame", rules, given).frame(rules, assignments).set_axis(table.index)
    )
    return table.assign(**{name: filled[name] for name in filled.columns})


@torch.enable_grad()
def _frequency_logits(space: Factored, known: np.ndarray) -> torch.Tensor:
    """One row of logits under which the labels are likeliest, with a standard normal prior."""
    rows = torch.tensor(known[:: 1 + len(known) // _MOST_ROWS])
    distinct, counts = rows.unique(dim=0, return_counts=True)
    logits = torch.zeros(space.width, requires_grad=True)
    optimiser = torch.optim.Adam([logits], lr=0.1)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        likelihood = space.posterior(logits, distinct).log_prob(distinct) @ counts.float()
        (logits.square().sum() / 2 - likelihood).backward()
        optimiser.step()
    return logits.detach()
