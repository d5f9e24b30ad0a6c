"""How far off are the blocks' probabilities? Rules that do compile whole give the truth.

python benchmarks/blocks.py FOLDER_OF_TASKS
"""

import argparse
import time
import warnings
from pathlib import Path

import torch
from structure import BUDGET, clauses, no_neighbours, orderings
from tasks import print_table

import semiprior as sp
from semiprior.circuits.compiler.attempts import Compiler
from semiprior.circuits.compiler.child import Child
from semiprior.inference.factored import Factored

ROWS, DEVIATIONS = 64, (1, 3, 10)
# Too small for a whole ordering, which is one rule.
SMALL = sp.Budget(seconds=600, size=3000)
RISING = "label t[0..31] in 1..5\nfor i in 1..31: soft 0.8: t[i - 1] <= t[i]"
SUDOKU = """label x[0..3, 0..3] in 1..4
    for i in 0..3: distinct(x[i, j] for j in 0..3) and distinct(x[j, i] for j in 0..3)
    for i in 0..1, j in 0..1: distinct(x[2*i + r, 2*j + c] for r in 0..1, c in 0..1)"""


def in_blocks(exact):
    """The same rules, as if no two of them had compiled together."""
    rules = sp.Rules(exact.source, budget=SMALL)
    with Child(SMALL) as child:
        compiler = Compiler(rules.theory, SMALL, child)
        rules._compiled = compiler.in_blocks(rules.theory.constraints, [])
    return rules


def errors(exact, blocks, deviation):
    """In points for the marginals, and in nats for labels that are drawn from the truth."""
    logits = deviation * torch.randn(ROWS, exact.width, dtype=torch.float64)
    truth, guess = (sp.RulePrior(rules).posterior(logits) for rules in (exact, blocks))
    start = time.process_time()
    gaps = 100 * (guess.mean - truth.mean).abs()
    milliseconds = 1e3 * (time.process_time() - start) / ROWS
    before = 100 * (Factored(blocks).posterior(logits).mean - truth.mean).abs()
    drawn = truth.sample()
    nats = truth.log_prob(drawn) - guess.log_prob(drawn)
    assert nats.min() > -1e-6
    figures = [before.mean(), before.max(), gaps.mean(), gaps.max(), nats.mean(), milliseconds]
    return [f"{abs(each):.1f}" for each in [*figures, *sampled(exact, blocks, logits)]]


def sampled(exact, blocks, logits):
    """Of predictions: the worst error, the percent of rows over 10 points off and empty; ms."""
    truth = Factored(exact).posterior(logits)
    start = time.process_time()
    found = Factored(blocks).posterior(logits).probabilities(truth.mode)
    milliseconds = 1e3 * (time.process_time() - start) / ROWS
    gaps = torch.column_stack(found) - torch.column_stack(truth.probabilities(truth.mode))
    worst = gaps.abs().nan_to_num().amax(1)
    shares = worst.max(), (worst > 0.1).double().mean(), found[0].isnan().double().mean()
    return *(100 * each for each in shares), milliseconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    road = parser.parse_args().folder / "road" / "requirements.cnf"
    warnings.simplefilter("ignore", sp.ApproximationWarning)
    torch.manual_seed(0)
    texts = {
        "32 tags with soft transitions": RISING,
        "No neighbours on a 6×10 grid": no_neighbours(10),
        "70 clauses on 40 labels": clauses(40, 70),
        "Orderings of 10": orderings(10),
        "Orderings of 16": orderings(16),
        "4×4 sudoku": SUDOKU,
    }
    cases = {name: sp.Rules.parse(text, budget=BUDGET) for name, text in texts.items()}
    rows = []
    for name, exact in (cases | {"ROAD-R": sp.Rules.load(road)}).items():
        assert exact.evaluator != "blocks"
        blocks = in_blocks(exact)
        errors(exact, blocks, 1)  # so that numba's compiling is not timed
        rows += [[name, each, *errors(exact, blocks, each)] for each in DEVIATIONS]
    header = ["Blocks alone", "At worst", "With messages", "At worst", "`log_prob` too low by"]
    header += [
        "ms for a row",
        "Sampled, at worst",
        "Off by over 10, %",
        "Left empty, %",
        "ms for a row",
    ]
    print_table(["Rules", "Deviation", *header], rows)


if __name__ == "__main__":
    main()
