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
from semiprior.inference.operators import as_array
from semiprior.logic.core.theory import Theory

# A leaf costs an exp and a log: about as much as so many edges.
_EDGES_FOR_A_LEAF = 4
_NUDGE = 1e-5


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


def _run(logits: Tensor, known: Tensor, normalise: bool, *arrays: Tensor) -> tuple[Tensor, Tensor]:
    graph, rows = FactorGraph(*map(as_array, arrays)), as_array(logits)
    values, slopes = np.empty(len(rows)), np.empty(rows.shape, rows.dtype)
    size = messages.vectors_needed(graph)

    def work(rows: np.ndarray, known: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
        messages.log_sum(graph, rows, known, normalise, vectors_for(size, rows), values, slopes)

    in_parts(work, len(graph.children), rows, as_array(known), values, slopes)
    return torch.from_numpy(values).to(logits.device), torch.from_numpy(slopes).to(logits.device)


def _shapes(logits: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return logits.new_empty(logits.shape[0], dtype=torch.float64), logits.new_empty(logits.shape)


def _remember(ctx: Any, inputs: tuple, output: tuple[Tensor, Tensor]) -> None:
    logits, known, ctx.normalise, *arrays = inputs
    ctx.save_for_backward(output[1], logits, known, *arrays)
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, of_values: Tensor | None, of_slopes: Tensor | None) -> tuple:
    """The derivatives that hold once the messages have settled.

    The estimate is then stationary in the messages, so its gradient is the beliefs. Their
    Jacobian is its Hessian, which is symmetric: two more runs give its product with a vector.
    """
    slopes, logits, known, *arrays = ctx.saved_tensors
    gradient = None if of_values is None else of_values.to(slopes.dtype).unsqueeze(1) * slopes
    if of_slopes is not None:
        # Where a logit is −∞ the direction counts for nothing, and must not set the step.
        direction = of_slopes.double().masked_fill(logits.isneginf(), 0)
        step = _NUDGE / direction.detach().abs().amax(1, keepdim=True).clamp(min=1e-100)
        ahead, behind = (
            propagate(logits.double() + nudge, known, ctx.normalise, *arrays)[1]
            for nudge in (step * direction, -step * direction)
        )
        curved = ((ahead - behind) / (2 * step)).to(slopes.dtype)
        gradient = curved if gradient is None else gradient + curved
    return gradient, None, None, *[None] * len(arrays)


_LIBRARY = torch.library.Library("semiprior", "FRAGMENT")
_ARRAYS = ", ".join(f"Tensor {name}" for name in FactorGraph._fields)
_LIBRARY.define(
    f"propagate(Tensor logits, Tensor known, bool normalise, {_ARRAYS}) -> (Tensor, Tensor)",
    tags=(torch.Tag.pt2_compliant_tag,),
)
_LIBRARY.impl("propagate", _run, "CompositeExplicitAutograd")
torch.library.register_fake("semiprior::propagate", _shapes, lib=_LIBRARY)
propagate = torch.ops.semiprior.propagate.default
torch.library.register_autograd(propagate, _backward, setup_context=_remember, lib=_LIBRARY)
