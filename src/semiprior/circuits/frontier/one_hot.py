"""One-hot encoding of a column that names a path's end.

Read at one point, such a column would have to be remembered along the whole graph. So each of its
states becomes a yes/no column, read beside its node, of which exactly one holds. In the circuit
a yes is then the state's leaf, and a no is 1, so every product still has one leaf of the column.
"""

from collections.abc import Collection

from semiprior.circuits.compiler.jobs import Job
from semiprior.circuits.gates import ONE, Gates, Subcircuit
from semiprior.logic.core.formulas import HUB, Formulas, Is, Path, Sum, Table, bits, renumbered

_FEW_STATES = 3


def end_columns(job: Job) -> set[int]:
    """The columns that can be encoded: no table lists them, and each edge asks for one state."""
    formulas = Formulas(job.nodes)
    ends, whole = set[int](), set[int]()
    for node in job.nodes:
        if isinstance(node, Table):
            whole.update(node.columns)
        for edge in node.edges if isinstance(node, Path) else ():
            chosen = job.nodes[edge.chosen]
            if not isinstance(chosen, Is) or chosen.states.bit_count() > 1:
                whole |= formulas.columns_of(edge.chosen)
            elif HUB in (edge.tail, edge.head) and job.states[chosen.column] > _FEW_STATES:
                ends.add(chosen.column)
    return ends - whole


def encoded(job: Job, columns: Collection[int]) -> Job:
    """The job with yes/no columns in place of these."""
    states: list[int] = []
    firsts = {}
    for column, count in enumerate(job.states):
        firsts[column] = len(states)
        states += [2] * count if column in columns else [count]
    formulas, moved = Formulas(), dict[int, int]()
    for formula, node in enumerate(job.nodes):
        if isinstance(node, Is) and node.column in columns:
            flags = (formulas.has(firsts[node.column] + at, 0b10) for at in bits(node.states))
            moved[formula] = formulas.any_of(flags)
        else:
            moved[formula] = formulas.add(renumbered(node, moved, firsts))
    constraints = [moved[constraint] for constraint in job.constraints]
    for column in sorted(columns):
        own = range(firsts[column], firsts[column] + job.states[column])
        addends = tuple(((formulas.has(at, 0b01), 0), (formulas.has(at, 0b10), 1)) for at in own)
        constraints.append(formulas.add(Sum(addends, ((1, 1),))))
    return Job(tuple(states), tuple(formulas.nodes), tuple(constraints))


def decoded(subcircuit: Subcircuit, job: Job, columns: Collection[int]) -> Subcircuit:
    """A circuit of the encoded job, over the original job's columns."""
    gates = Gates(job.states)
    nodes: list[int | None] = [ONE]
    for column, first in enumerate(gates.first_leaves[:-1]):
        for leaf in range(first, first + job.states[column]):
            nodes += [ONE, leaf] if column in columns else [leaf]
    for terms in subcircuit.gates:
        nodes.append(gates.sum([(nodes[left], nodes[right]) for left, right in terms]))
    return gates.finish(nodes[subcircuit.root])
