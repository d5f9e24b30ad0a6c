"""On random graphs, the evaluation of rows, the circuit and the solver all equal brute force."""

import itertools
import random

import numpy as np
import pytest

import semiprior as sp
from semiprior.circuits.choosing import compile_theory
from semiprior.circuits.compiled import completable
from semiprior.logic.core.truth import MAYBE, NO, YES, obeyed
from semiprior.logic.solver.search import Solver


def leads(edges, start, end, seen=()):
    """Whether a walk from start to end that visits no node twice takes exactly these edges."""
    if start == end:
        return not edges
    for at, (tail, arrow, head) in enumerate(edges):
        for here, there in [(tail, head), (head, tail)][: 1 + (arrow == "<->")]:
            rest = edges[:at] + edges[at + 1 :]
            if (
                here == start
                and there not in (*seen, start)
                and leads(rest, there, end, (*seen, start))
            ):
                return True
    return False


def random_ends(rng, nodes):
    """Declarations, the ends' text, the inputs' states, and the pairs of ends that these allow."""
    marks = f"input m[0..{len(nodes) - 1}]", ", ".join(f"m[{i}]: {n}" for i, n in enumerate(nodes))
    flags, (first, last) = [range(2)] * len(nodes), rng.choices(nodes, k=2)

    def marked(states):
        return [node for node, state in zip(nodes, states, strict=True) if state]

    return rng.choice(
        [
            ("", f"from {first} to {last}", [], lambda _: [(first, last)]),
            (
                f"input from, to in {{{', '.join(map(str, nodes))}}}",
                "from from to to",
                [range(-1, len(nodes))] * 2,
                lambda states: [(nodes[states[0]], nodes[states[1]])],
            ),
            (
                marks[0],
                f"from {first} to {{{marks[1]}}}",
                flags,
                lambda states: [(first, *marked(states))] * (sum(states) == 1),
            ),
            (
                marks[0],
                f"between {{{marks[1]}}}",
                flags,
                lambda states: list(itertools.permutations(marked(states))) * (sum(states) == 2),
            ),
        ]
    )


def random_path(seed):
    """Rules, every assignment, and whether each is valid."""
    rng = random.Random(seed)
    arrows = rng.choice([["<->"], ["->"], ["<->", "->"]])
    edges = [
        (rng.randrange(5), rng.choice(arrows), rng.randrange(5)) for _ in range(rng.randint(3, 7))
    ]
    nodes = sorted({node for tail, _, head in edges for node in (tail, head)})
    inputs, ends, ranges, pairs_of = random_ends(rng, nodes)
    listed = ", ".join(f"e[{at}]: {t} {arrow} {h}" for at, (t, arrow, h) in enumerate(edges))
    form = rng.choice(["{}", "{}", "flag <-> {}"])
    text = f"label flag, e[0..{len(edges) - 1}]\n{inputs}\n"
    text += form.format(f"path({{{listed}}}, {ends})")
    rows, valid = list(itertools.product(*[range(2)] * (1 + len(edges)), *ranges)), []
    for flag, *states in rows:
        chosen, given = list(itertools.compress(edges, states)), states[len(edges) :]
        is_path = any(leads(chosen, *pair) for pair in pairs_of(given))
        valid.append(-1 in given or is_path == (form == "{}" or flag))
    return text, np.array(rows), np.array(valid)


@pytest.mark.parametrize("seed", range(60))
def test_all_agree_with_brute_force(frontier_only, seed):
    text, rows, valid = random_path(seed)
    if not (count := valid[(rows >= 0).all(axis=1)].sum()):
        with pytest.raises(sp.RulesError, match="nothing satisfies"):
            sp.Rules.parse(text).count()
        return
    rules, rng = sp.Rules.parse(text), np.random.default_rng(seed)
    theory = rules.theory
    assert obeyed(theory, rows).tolist() == np.where(valid, YES, NO).tolist()

    partial = rows[valid]
    labels = partial[:, : rules.width]
    labels[rng.random(labels.shape) < 0.3] = -1
    assert set(obeyed(theory, partial)) <= {YES, MAYBE}

    circuit = compile_theory(theory, rules.budget)
    assert circuit.counts(theory.columns)[-1] == count
    assert completable(theory, circuit, rows).tolist() == valid.tolist()

    solver = Solver(theory, theory.constraints)
    filled = (rows >= 0).all(axis=1)
    for kind in (valid & filled, ~valid):
        for at in rng.permutation(np.flatnonzero(kind))[:6]:
            assert solver.solve(solver.agreeing(rows[at]), 10).impossible != valid[at]
