"""Loopy belief propagation as a PyTorch operator, with its message schedule. It runs on the CPU."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from semiprior.circuits.compiled import Factor
from semiprior.circuits.cycles import peeled, users_of
from semiprior.inference.cpu import message_passing
from semiprior.inference.cpu.message_passing import DAMP, FINAL, REPLACE, FactorGraph
from semiprior.inference.cpu.program import column_table, vectors_for
from semiprior.inference.cpu.threads import parallel_rows
from semiprior.inference.operators import as_array, define_log_partition
from semiprior.logic.core.theory import Theory

# Rounds go on for as long as one row's work stays within so many edges.
_EDGES = 300_000
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 40

# Round a cycle, evidence comes back and is counted again, until beliefs are certain without cause.
# Powers below 1 hold that back. Wide factors that overlap, as in a sudoku, need it most.
_WIDE, _OVERLAPPING_POWER = 4, 0.6
_POWER_DISCOUNT = 0.25

# A leaf costs an exp and a log: about as much as so many edges.
_EDGES_FOR_A_LEAF = 4
_DIFFERENCE_STEP = 1e-5


class _FactorSummary(NamedTuple):
    """A factor: the columns that it mentions beside inputs, and the edges that an update costs."""

    labels: Collection[int]
    cost: int
    is_soft: bool


def _message_schedule(
    summaries: Sequence[_FactorSummary],
) -> tuple[list[tuple[int, int]], list[float]]:
    """The order of updates, and each factor's power.

    They go inwards along the trees, round and round the cycles that those hang from, and out
    again. With no cycle that is exact.
    """
    trees, hanging, core = peeled([summary.labels for summary in summaries])
    affordable = _EDGES // (1 + sum(summaries[factor].cost for factor in core))
    rounds = min(max(affordable, _FEWEST_ROUNDS), _MOST_ROUNDS)
    schedule = [(factor, REPLACE) for factor in hanging]
    for kind in [REPLACE, *[DAMP] * (rounds - 2), FINAL]:
        schedule += [(factor, kind) for factor in core]
    schedule += [(factor, FINAL) for factor in reversed(trees)]
    return schedule, _powers(summaries, core)


def _powers(summaries: Sequence[_FactorSummary], core: dict[int, int]) -> list[float]:
    users = users_of([summary.labels if at in core else () for at, summary in enumerate(summaries)])
    links = sum(shared - 1 for shared in core.values())
    in_a_tree = sum(len(sharing) > 1 for sharing in users.values()) - 1
    closing_cycles = 1 - in_a_tree / max(links, 1)
    powers = [1.0] * len(summaries)
    for factor, shared in core.items():
        # A soft rule forces nothing, and a lower power would loosen it from its indicator.
        if not summaries[factor].is_soft:
            overlaps = shared >= _WIDE and _overlaps(factor, summaries[factor].labels, users)
            powers[factor] = (
                _OVERLAPPING_POWER if overlaps else 1 - _POWER_DISCOUNT * closing_cycles
            )
    return powers


def _overlaps(factor: int, labels: Collection[int], users: dict[int, set[int]]) -> bool:
    """Whether it has two labels in common with another factor: the shortest of cycles."""
    common = Counter(other for label in labels for other in users[label] if other != factor)
    return max(common.values()) > 1


def factor_graph(theory: Theory, factors: Sequence[Factor]) -> tuple[list[Tensor], bool]:
    """The arrays of a `FactorGraph`, and whether it has a cycle."""
    table = column_table(theory.columns)
    own_leaves = [range(first, first + states) for first, states in table[:, :2].tolist()]
    starts, children, first_gates = [0], [np.empty((0, 2), np.int32)], {}
    for key, circuit in {id(factor.circuit): factor.circuit for factor in factors}.items():
        first_gates[key] = len(starts) - 1
        starts += (starts[-1] + circuit.starts[1:]).tolist()
        children.append(circuit.children)
    leaves: list[int] = []
    spans, summaries = [], []
    for factor in factors:
        start, first = len(leaves), first_gates[id(factor.circuit)]
        leaves += [leaf for column in factor.columns for leaf in own_leaves[column]]
        spans.append((start, len(leaves), first, first + len(factor.circuit.starts) - 1))
        labels = [at for at in factor.columns if not theory.columns[at].is_input]
        cost = factor.circuit.edges + _EDGES_FOR_A_LEAF * (len(leaves) - start)
        is_soft = max(labels, default=0) >= len(theory.declared)
        summaries.append(_FactorSummary(labels, cost, is_soft))
    schedule, powers = _message_schedule(summaries)
    graph = FactorGraph(
        table,
        np.array(starts, np.int32),
        np.concatenate(children),
        np.array(spans, np.int32).reshape(-1, 4),
        np.array(leaves, np.int32),
        np.array(schedule, np.int32).reshape(-1, 2),
        np.array(powers),
    )
    return [*map(torch.from_numpy, graph)], any(
        kind == message_passing.DAMP for _, kind in schedule
    )


def _run(logits: Tensor, known: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *arrays, normalise = rest
    graph, rows = FactorGraph(*map(as_array, arrays)), as_array(logits)
    values, gradients = np.empty(len(rows)), np.empty(rows.shape, rows.dtype)
    size = message_passing.vectors_needed(graph)

    def work(
        rows: np.ndarray, known: np.ndarray, values: np.ndarray, gradients: np.ndarray
    ) -> None:
        message_passing.log_partition(
            graph, rows, known, normalise, vectors_for(size, rows), values, gradients
        )

    parallel_rows(work, len(graph.children), rows, as_array(known), values, gradients)
    return torch.from_numpy(values).to(logits.device), torch.from_numpy(gradients).to(logits.device)


def _hvp(logits: Tensor, known: Tensor, *rest: Any) -> Tensor:
    """The Hessian-vector product by central differences, which holds once messages have converged.

    The estimate is then stationary in the messages, so its gradient is the beliefs. Their
    Jacobian is its Hessian, which is symmetric: two more runs give its product with a vector.
    """
    *arguments, direction = rest
    # Where a logit is −∞ the direction counts for nothing, and must not set the step.
    direction = direction.double().masked_fill(logits.isneginf(), 0)
    step = _DIFFERENCE_STEP / direction.detach().abs().amax(1, keepdim=True).clamp(min=1e-100)
    ahead = propagate(logits.double() + step * direction, known, *arguments)[1]
    behind = propagate(logits.double() - step * direction, known, *arguments)[1]
    return ((ahead - behind) / (2 * step)).to(logits.dtype)


_ARRAYS = ", ".join(f"Tensor {name}" for name in FactorGraph._fields)


propagate = define_log_partition(
    f"propagate(Tensor logits, Tensor known, {_ARRAYS}, bool normalise)", _run, _hvp
)
