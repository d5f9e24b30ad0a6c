"""Grounding a rule: its formula on each row, once the row's inputs are filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.inference.layout import Layout
from semiprior.io.provenance import require_columns
from semiprior.logic.core import encoding
from semiprior.logic.core.knowledge import projected
from semiprior.logic.core.theory import Rule, Theory
from semiprior.logic.core.truth import YES, Assignments, truths

_RULES_AT_ONCE = 100
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Claim:
    """A rule grounded on rows. What is left of it on a row is a *case*: a truth table over labels.

    Methods take `states`, every row's probability of each state of each label. They take the
    labels of one row to be independent, which is exact for a claim on one label.

    Attributes:
        spans: Where the labels that it mentions lie among the states.
        tables: Shaped (cases, *states of each of those labels), in 0s and 1s.
        rows, cases: The rows that it is about, and the case of each.
    """

    rule: Rule
    spans: tuple[slice, ...]
    tables: Tensor
    rows: Tensor
    cases: Tensor

    def open_rows(self) -> "Claim":
        """The rule on the rows where it depends on the labels: where a rule of thumb *applies*."""
        flat = self.tables.flatten(1)
        is_open = flat.amin(1) < flat.amax(1)
        kept, numbers = is_open[self.cases], is_open.cumsum(0) - 1
        cases = numbers[self.cases[kept]]
        return replace(self, tables=self.tables[is_open], rows=self.rows[kept], cases=cases)

    def renumbered(self, numbers: Tensor) -> "Claim":
        """Each row under its new number. One whose number is −1 is left out."""
        kept = numbers[self.rows] >= 0
        return replace(self, rows=numbers[self.rows[kept]], cases=self.cases[kept])

    def leads(self) -> list[Tensor]:
        """For each label that it mentions, (cases, states): each state's share of its vote."""
        found = []
        for at in range(1, self.tables.dim()):
            ways = self.tables.movedim(at, 1).unsqueeze(-1).flatten(2).sum(2)
            leads = ways - ways.amin(1, keepdim=True)
            found.append(leads / leads.sum(1, keepdim=True).clamp(min=1))
        return found

    def is_settled(self, shown: Tensor) -> Tensor:
        """For each of its rows, whether `shown` has a state of every label that it mentions."""
        return torch.stack([shown[self.rows, span].any(1) for span in self.spans]).all(0)

    def chance(self, states: Tensor) -> Tensor:
        """The probability that it holds, on each of its rows."""
        return (self.given_each(states)[0] * states[self.rows, self.spans[0]]).sum(1)

    @torch.enable_grad()
    def given_each(self, states: Tensor) -> list[Tensor]:
        """For each label that it mentions, the chance that it holds given each of its states."""
        if len(self.spans) == 1:
            return [self.tables[self.cases]]
        size = max(1, _CELLS_AT_ONCE // self.tables.shape[1:].numel())
        parts = []
        for rows, cases in zip(self.rows.split(size), self.cases.split(size), strict=True):
            labels = [states[rows, span].detach().requires_grad_() for span in self.spans]
            left = self.tables[cases].flatten(1)
            for label in reversed(labels):
                left = (left.unflatten(1, (-1, label.shape[1])) * label.unsqueeze(1)).sum(2)
            parts.append(torch.autograd.grad(left.sum(), labels))
        return [torch.cat(each) for each in zip(*parts, strict=True)]


def numbered(rows: Tensor, among: int) -> Tensor:
    """The inverse of an index: for each of so many rows, its place in `rows`, or −1."""
    return torch.full((among,), -1).index_copy(0, rows, torch.arange(len(rows)))


def claims_on(table: pd.DataFrame, theory: Theory, rules: Sequence[Rule]) -> list[Claim]:
    """Ground each of these rules of the theory on every row of the table."""
    layout, claims = Layout(theory.declared), []
    firsts = zip(layout.label_columns.tolist(), layout.first_states, layout.sizes, strict=True)
    spans = {column: slice(first, first + size) for column, first, size in firsts}
    for start in range(0, len(rules), _RULES_AT_ONCE):
        some = rules[start : start + _RULES_AT_ONCE]
        scopes = [sorted(theory.formulas.columns_of(rule.formula)) for rule in some]
        inputs = sorted({at for scope in scopes for at in scope}.difference(spans))
        columns = [theory.declared[at] for at in inputs]
        sources = dict.fromkeys(column.source for column in columns)
        require_columns(table, list(sources), "the rules take as input")
        given = encoding.encode(columns, table)
        encoding.refuse_strange_values(columns, table, given)
        for rule, scope in zip(some, scopes, strict=True):
            own = given[:, [inputs.index(at) for at in scope if at not in spans]]
            tables, cases = _cases(projected(theory, [replace(rule, belief=None)], scope), own)
            mentioned = tuple(spans[at] for at in scope if at in spans)
            claims.append(Claim(rule, mentioned, tables, torch.arange(len(table)), cases))
    return claims


def _cases(theory: Theory, inputs: Assignments) -> tuple[Tensor, Tensor]:
    """The distinct truth tables that the theory's one rule leaves, and each row's."""
    is_input = np.array([column.is_input for column in theory.declared])
    sizes = [column.states for column in theory.declared if not column.is_input]
    patterns, pattern_of = torch.from_numpy(np.c_[inputs, np.zeros(len(inputs), int)]).unique(
        dim=0, return_inverse=True
    )
    labels = np.indices(sizes).reshape(len(sizes), -1).T
    parts = []
    for some in patterns[:, :-1].split(max(1, _CELLS_AT_ONCE // labels.size)):
        assignments = np.empty((len(some), len(labels), len(is_input)), np.int64)
        assignments[..., is_input], assignments[..., ~is_input] = some.numpy()[:, None], labels
        holds = truths(theory, [theory.rules[0].formula], assignments.reshape(-1, len(is_input)))
        parts.append(torch.from_numpy(holds == YES).view(len(some), len(labels)))
    tables, case_of = torch.cat(parts).unique(dim=0, return_inverse=True)
    return tables.view(-1, *sizes).float(), case_of[pattern_of]
