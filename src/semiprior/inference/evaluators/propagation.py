"""Belief propagation as a PyTorch operator, with its derivatives. It runs on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.circuits.compiled import Factor
from semiprior.inference.cpu import messages
from semiprior.inference.cpu.messages import FactorGraph
from semiprior.inference.cpu.program import column_table, vectors_for
from semiprior.inference.cpu.threads import in_parts
from semiprior.inference.evaluators.visits import Sender, plan
from semiprior.inference.operators import as_array, define_log_partition
from semiprior.logic.core.theory import Theory

# A leaf costs an exp and a log: about as much as so many edges.
_EDGES_FOR_A_LEAF = 4
_DIFFERENCE_STEP = 1e-5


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
    spans, senders = [], []
    for factor in factors:
        start, first = len(leaves), first_gates[id(factor.circuit)]
        leaves += [leaf for column in factor.columns for leaf in own_leaves[column]]
        spans.append((start, len(leaves), first, first + len(factor.circuit.starts) - 1))
        labels = [at for at in factor.columns if not theory.columns[at].is_input]
        cost = factor.circuit.edges + _EDGES_FOR_A_LEAF * (len(leaves) - start)
        senders.append(Sender(labels, cost, max(labels, default=0) >= len(theory.declared)))
    visits, powers = plan(senders)
    graph = FactorGraph(
        table,
        np.array(starts, np.int32),
        np.concatenate(children),
        np.array(spans, np.int32).reshape(-1, 4),
        np.array(leaves, np.int32),
        np.array(visits, np.int32).reshape(-1, 2),
        np.array(powers),
    )
    return [*map(torch.from_numpy, graph)], any(kind == messages.DAMP for _, kind in visits)


def _run(logits: Tensor, known: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *arrays, normalise = rest
    graph, rows = FactorGraph(*map(as_array, arrays)), as_array(logits)
    values, slopes = np.empty(len(rows)), np.empty(rows.shape, rows.dtype)
    size = messages.vectors_needed(graph)

    def work(rows: np.ndarray, known: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
        messages.log_sum(graph, rows, known, normalise, vectors_for(size, rows), values, slopes)

    in_parts(work, len(graph.children), rows, as_array(known), values, slopes)
    return torch.from_numpy(values).to(logits.device), torch.from_numpy(slopes).to(logits.device)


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
