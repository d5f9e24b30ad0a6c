"""Sums, chains, grids and paths: are they exact, and what does compiling them cost?

    python benchmarks/structure.py [sums] [paths] [growth] [compilers]

Times are CPU seconds, the compiler's process included, with an empty cache.
"""

import os
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import torch

import semiprior as sp
from semiprior.circuits.compiler.jobs import cut_out
from semiprior.circuits.compiler.methods import compile_job
from semiprior.circuits.compiler.sdd import SddCompiler

# Time on a busy machine must not decide what compiles. The size is the default.
BUDGET = sp.Budget(seconds=600)
# Corner-to-corner paths by the nodes along a side: sequence A007764 of the OEIS.
PUBLISHED = {4: 184, 6: 1_262_816, 8: 789_360_053_252}


def carries(digits):
    return f"""label a[0..{digits - 1}], b[0..{digits - 1}] in 0..9
        derived carry[0..{digits}] in 0..1
        derived total[0..{digits}] in 0..9
        carry[0] = 0
        for i in 0..{digits - 1}: a[i] + b[i] + carry[i] = total[i] + 10*carry[i + 1]
        total[{digits}] = carry[{digits}]"""


def number(name, digits):
    return " + ".join(f"{10**place}*{name}[{place}]" for place in reversed(range(digits)))


def positional(digits):
    return f"""label a[0..{digits - 1}], b[0..{digits - 1}] in 0..9
        derived total[0..{digits}] in 0..9
        {number("a", digits)} + {number("b", digits)} = {number("total", digits + 1)}"""


def one_total(digits):
    return f"""label a[0..{digits - 1}], b[0..{digits - 1}] in 0..9
        derived total in 0..{2 * 10**digits - 2}
        {number("a", digits)} + {number("b", digits)} = total"""


def bio(length):
    return f"""label t[0..{length - 1}] in 0..16
        for k in 1..8: t[0] != 2*k
        for i in 1..{length - 1}, k in 1..8: t[i] = 2*k -> t[i - 1] in {{2*k - 1, 2*k}}"""


def soft_transitions(length, tags=17):
    return f"""label t[0..{length - 1}] in 1..{tags}
        for i in 1..{length - 1}, p in 1..{tags}, q in 1..{tags}: soft 0.6: not (
            t[i - 1] = p and t[i] = q)"""


def no_neighbours(length, rows=6):
    return f"""label x[1..{rows}, 1..{length}]
        for r in 1..{rows}, c in 2..{length}: not (x[r, c] and x[r, c - 1])
        for r in 2..{rows}, c in 1..{length}: not (x[r, c] and x[r - 1, c])"""


def orderings(size):
    return f"label x[1..{size}] in 1..{size}\ndistinct(x[i] for i in 1..{size})"


def tree(size):
    rng = random.Random(0)
    lines = (f"x[{node}] -> x[{rng.randrange(node)}]" for node in range(1, size))
    return "\n".join([f"label x[0..{size - 1}]", *lines])


def clauses(size, count):
    rng = random.Random(0)
    triples = (rng.sample(range(size), 3) for _ in range(count))
    lines = (" or ".join(f"{rng.choice(['', 'not '])}x[{at}]" for at in each) for each in triples)
    return "\n".join([f"label x[0..{size - 1}]", *lines])


def compiled(make, *arguments, **options):
    """The rules, and the seconds to read and to compile them."""
    start = sum(os.times()[:4])
    rules = make(*arguments, **options, budget=BUDGET)
    read = sum(os.times()[:4])
    assert rules.evaluator == "circuit"
    return rules, f"{read - start:.1f} | {sum(os.times()[:4]) - read:.1f}"


def by_dynamic_programme(logits, total):
    """log P(a + b = total), by carrying from the lowest digit up."""
    a, b = logits.view(2, -1, 10).log_softmax(-1).numpy()
    by_carry = np.array([0, -np.inf])
    for of_a, of_b in zip(a, b, strict=True):
        total, digit = divmod(total, 10)
        after = np.full(2, -np.inf)
        for x, y, carry in np.ndindex(10, 10, 2):
            if (x + y + carry) % 10 == digit:
                out = (x + y + carry) // 10
                after[out] = np.logaddexp(after[out], by_carry[carry] + of_a[x] + of_b[y])
        by_carry = after
    return by_carry[total]


def sums():
    print("| Form | Digits | Width | Count | Edges | Read | Compile | Largest error |")
    rng = random.Random(0)
    forms = [(carries, 15), (carries, 100), (positional, 6), (positional, 11), (one_total, 4)]
    for form, digits in forms:
        rules, seconds = compiled(sp.Rules.parse, form(digits))
        assert (rules.width, rules.count()) == (20 * digits, 100**digits)
        totals = [rng.randrange(10**digits) + rng.randrange(10**digits) for _ in range(16)]
        table = {f"total[{at}]": [t // 10**at % 10 for t in totals] for at in range(digits + 1)}
        known = rules.encode(pd.DataFrame({"total": totals} if form is one_total else table))
        logits = 3 * torch.randn(16, rules.width, dtype=torch.float64)
        found = sp.RulePrior(rules).posterior(logits).log_prob(known).numpy()
        error = abs(found - list(map(by_dynamic_programme, logits, totals))).max()
        assert error < 1e-6
        sizes = f"{digits} | {rules.width} | 10^{2 * digits} | {rules.edges:,}"
        print(f"| {form.__name__} | {sizes} | {seconds} | {error:.0e} |")


def is_simple_path(graph, flags, start, end):
    chosen = nx.Graph([edge for edge, flag in zip(graph.edges, flags, strict=False) if flag])
    chosen.add_nodes_from([start, end])
    return nx.is_tree(chosen) and nx.shortest_path_length(chosen, start, end) == len(chosen) - 1


def paths():
    print("| Grid | Ends | Count | Edges | Read | Compile | Simple modes | Simple samples |")
    for size, ends in [*((size, "corners") for size in (4, 6, 8, 9)), (6, "inputs"), (7, "inputs")]:
        graph, last = nx.convert_node_labels_to_integers(nx.grid_2d_graph(size, size)), size**2 - 1
        if ends == "corners":
            rules, seconds = compiled(sp.Rules.from_graph, graph, 0, last)
            assert size not in PUBLISHED or rules.count() == PUBLISHED[size]
            pairs = [[0, last]] * 64
        else:
            rules, seconds = compiled(sp.Rules.from_graph, graph)
            pairs = torch.randint(last + 1, (64, 2)).tolist()
        known = rules.encode(pd.DataFrame(pairs, columns=["start", "end"]))
        # Logits above 0 reward stray cycles.
        posterior = sp.RulePrior(rules).posterior(1 + 3 * torch.randn(64, rules.width), known)
        simple = [
            sum(is_simple_path(graph, row, *pair) for row, pair in zip(rows, pairs, strict=True))
            for rows in (posterior.mode.tolist(), *posterior.sample((8,)).tolist())
        ]
        sizes = f"{size}×{size} | {ends} | {rules.count():,} | {rules.edges:,}"
        print(f"| {sizes} | {seconds} | {simple[0]} of 64 | {sum(simple[1:])} of 512 |")
        assert set(simple) == {64}


def growth():
    print("| Rules | Length | Edges | Read | Compile |")
    for form, length in [(carries, 250), (bio, 512), (soft_transitions, 16), (no_neighbours, 200)]:
        for times in (1, 4):
            rules, seconds = compiled(sp.Rules.parse, form(times * length))
            print(f"| {form.__name__} | {times * length:,} | {rules.edges:,} | {seconds} |")


def compilers():
    """PySDD alone against the choice between it and the frontier compiler."""
    print("| Rules | PySDD's edges | Seconds | Chosen edges | Seconds |")
    folder = Path(os.environ["SEMIPRIOR_CACHE"])
    for form, *sizes in [
        (carries, 100),
        (positional, 3),
        (positional, 6),
        (bio, 512),
        (soft_transitions, 32, 5),
        (soft_transitions, 32, 17),
        (no_neighbours, 60, 6),
        (no_neighbours, 12, 12),
        (orderings, 10),
        (orderings, 16),
        (tree, 2000),
        (clauses, 40, 70),
    ]:
        theory = sp.Rules.parse(form(*sizes)).theory
        states = [column.states for column in theory.columns]
        job, cells = cut_out(theory.formulas, states, theory.constraints, range(len(states))), []
        for method in (by_sdd_alone, compile_job):
            start = time.process_time()
            piece = method(job, BUDGET.size, BUDGET.seconds, folder)
            cells += [f"{2 * piece.terms:,}" if piece else "too large"]
            cells += [f"{time.process_time() - start:.1f}"]
        print(f"| {form.__name__} {sizes} | {' | '.join(cells)} |")


def by_sdd_alone(job, size, seconds, folder):
    return SddCompiler(job, folder).compile(size)


def main():
    parts = {part.__name__: part for part in (sums, paths, growth, compilers)}
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SEMIPRIOR_CACHE"] = cache
        for name in sys.argv[1:] or parts:
            parts[name]()
            print()


if __name__ == "__main__":
    # PySDD recurses once for each column.
    sys.setrecursionlimit(1_000_000)
    threading.stack_size(240 * 2**20)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(main).result()
