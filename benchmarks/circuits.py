"""The circuits of the race, for both contestants."""

import functools

import klay
import numpy as np
import torch
from torch.nn.functional import logsigmoid

import semiprior as sp
from semiprior.inference.layout import Layout

SUDOKU = """label c[0..3, 0..3] in 1..4
for r in 0..3: distinct(c[r, k] for k in 0..3)
for k in 0..3: distinct(c[r, k] for r in 0..3)
for a in 0..1, b in 0..1: distinct(c[2*a + r, 2*b + k] for r in 0..1, k in 0..1)
"""
TEXTS = {
    "orderings of 8": "label x[1..8] in 1..8\ndistinct(x[i] for i in 1..8)",
    "orderings of 10": "label x[1..10] in 1..10\ndistinct(x[i] for i in 1..10)",
    "4×4 sudoku": SUDOKU,
}


def contests(shared):
    """For each name: the rules, KLay's circuit, and the function that gives its leaves' weights."""
    for path in sorted((shared / "circuits").glob("*.sdd")):
        circuit = klay.Circuit()
        circuit.add_sdd_from_file(str(path))
        yield path.stem, sp.Rules.load(path), circuit, both_literals
    for chosen, size in [(1, 1000), (10, 100)]:
        rules = sp.Rules.parse(f"label x[1..{size}]\ncount(x[i] for i in 1..{size}) = {chosen}")
        yield f"{chosen} of {size:,}", rules, by_halves(chosen, size), both_literals
    written = {name: sp.Rules.parse(text) for name, text in TEXTS.items()}
    written["ROAD-R"] = sp.Rules.load(shared / "tasks/road/requirements.cnf")
    written["FunCat"] = sp.Rules.load(shared / "tasks/genes/cellcycle_FUN.train.arff")
    for name, rules in written.items():
        yield name, rules, *for_klay(rules)


def both_literals(logits):
    """Given both, KLay needs no smoothing and is stable."""
    return logsigmoid(logits), logsigmoid(-logits)


def by_halves(chosen, size):
    """A count as a circuit of logarithmic depth. Ours is smaller, but deep, which slows KLay."""
    circuit = klay.Circuit()

    @functools.cache
    def exactly(count, first, stop):
        if stop - first == 1:
            return circuit.literal_node(stop if count else -stop)
        middle = (first + stop) // 2
        lefts = range(max(0, count - (stop - middle)), min(count, middle - first) + 1)
        halves = [[exactly(k, first, middle), exactly(count - k, middle, stop)] for k in lefts]
        return circuit.or_node([circuit.and_node(pair) for pair in halves])

    circuit.set_root(exactly(chosen, 0, size))
    return circuit


def for_klay(rules):
    """Our own shallow circuit, less the gates that only smooth it, which KLay does not need."""
    columns, circuit = rules.theory.columns, klay.Circuit()
    is_binary = all(column.is_yes_no for column in columns)
    literals = [sign * at for at in range(1, len(columns) + 1) for sign in (-1, 1)]
    literals = literals if is_binary else range(1, rules.width + 1)
    nodes = [None, *map(circuit.literal_node, literals)]  # None is true
    counts, sizes = rules.compiled.counts(columns), [1]
    sizes += [column.states for column in columns for _ in range(column.states)]
    for terms in rules.compiled.gates():
        sizes.append(sizes[terms[0][0]] * sizes[terms[0][1]])
        if counts[len(nodes)] == sizes[-1]:
            nodes.append(None)
            continue
        factors = [[nodes[child] for child in term if nodes[child] is not None] for term in terms]
        products = [circuit.and_node(each) if len(each) > 1 else each[0] for each in factors]
        nodes.append(circuit.or_node(products) if len(products) > 1 else products[0])
    circuit.set_root(nodes[-1])
    circuit.remove_unused_nodes()
    if is_binary:
        return circuit, both_literals
    (states,) = np.unique(Layout(columns).sizes)

    def by_state(logits):
        log_theta = logits.unflatten(1, (-1, int(states))).log_softmax(2).flatten(1)
        return log_theta, torch.zeros_like(log_theta)

    return circuit, by_state
