"""Race the kernel against KLay, from logits: log q with its gradient, and the mode.

python benchmarks/kernel.py FOLDER_WITH_CIRCUITS_AND_TASKS [--device cuda] [--compile log mpe]
"""

import argparse
import functools
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
from circuits import contests
from overhead import stepper
from tasks import print_table
from threadpoolctl import threadpool_limits
from timing import race, race_between

import semiprior as sp

BATCH, BATCHES = 128, (1, 8, 32, 512, 4096)
CASES = ["One call", "Autograd", "One call after a step", "Autograd after a step", "The mode"]


def with_gradient(function, logits):
    values = function(logits)
    return values, torch.autograd.grad(values.sum(), logits)[0]


def klay_pass(circuit, leaves, semiring, compiled, device):
    module = circuit.to_torch_module(semiring, compile=compiled).to(device)
    if semiring == "mpe":
        return lambda logits: module(*(weights.exp() for weights in leaves(logits)))[:, 0]
    return lambda logits: module(*leaves(logits))[:, 0]


def race_sums(prior, peers, logits, race=race):
    """Our seconds in one call and under autograd, then each peer's. The results must be equal."""
    calls = [functools.partial(with_gradient, each, logits) for each in (prior.log_prob, *peers)]
    calls.insert(0, functools.partial(prior.log_prob_and_grad, logits))
    ours, *theirs = (call() for call in calls)
    for each in theirs:
        torch.testing.assert_close(ours, each, rtol=1e-3, atol=1e-3)
    return race(*calls)


def race_modes(prior, peers, logits):
    calls = [functools.partial(with_gradient, each, logits) for each in peers]
    calls.insert(0, lambda: prior.posterior(logits.detach()).mode)
    for call in calls:
        call()
    return race(*calls)


def leads_of(seconds, ours=2):
    return [min(seconds[ours:]) / each for each in seconds[:ours]]


def second_thread(prior, logits):
    """How many times faster two threads are than one."""

    def on(threads):
        torch.set_num_threads(threads)
        with_gradient(prior.log_prob, logits)

    on(2)
    two, one = race(lambda: on(2), lambda: on(1), rounds=61)
    return one / two


class _Empty(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits):
        ctx.shape = logits.shape
        return logits.new_empty(len(logits))

    @staticmethod
    def backward(ctx, of_values):
        return of_values.new_empty(ctx.shape)


def empty_micros(device):
    """What a function that computes nothing costs: in a loop, and after a network's step."""
    logits = torch.randn(BATCH, 41, device=device, requires_grad=True)
    call = functools.partial(with_gradient, _Empty.apply, logits)
    return [1e6 * each for each in race(call) + race_between(stepper(41, torch.mean), call)]


def least_nanoseconds():
    """For an edge and a row, at a matrix product's rate: two edges need three multiply-adds."""
    size = 1024
    square = np.ones((size, size), np.float32)
    with threadpool_limits(1):
        (seconds,) = race(lambda: square @ square)
    return 1.5e9 * seconds / size**3


def contest(name, rules, circuit, leaves, builds, device):
    """A row for each of the two tables, and the leads, in the order of `CASES`."""
    print(name, file=sys.stderr)
    torch.compiler.reset()
    prior = sp.RulePrior(rules).to(device)
    ways = {each: [False] + [True] * (each in builds) for each in ("log", "mpe")}
    sums, modes = (
        [klay_pass(circuit, leaves, semiring, each, device) for each in ways[semiring]]
        for semiring in ("log", "mpe")
    )
    logits = {
        size: torch.randn(size, rules.width, device=device, requires_grad=True)
        for size in (BATCH, *BATCHES)
    }
    of_sums = race_sums(prior, sums, logits[BATCH])
    after_a_step = functools.partial(race_between, stepper(rules.width, torch.mean))
    in_training = race_sums(prior, sums, logits[BATCH], after_a_step)
    of_modes = race_modes(prior, modes, logits[BATCH])
    micros = [f"{1e6 * each:,.0f}" for each in of_sums] + ["not run"] * (2 - len(sums))
    leads = [*leads_of(of_sums), *leads_of(in_training), *leads_of(of_modes, ours=1)]
    first = [name, f"{rules.edges:,}", *micros, *(f"{each:.1f}" for each in leads)]

    # Other sizes would compile the peer again, for minutes each.
    by_size = [race_sums(prior, sums[:1], logits[size]) for size in BATCHES]
    edge = 1e9 * by_size[-1][0] / BATCHES[-1] / max(rules.edges, 1)
    second = [name, *(f"{leads_of(seconds)[1]:.1f}" for seconds in by_size), f"{edge:.2f}"]
    second.append(f"{second_thread(prior, logits[BATCHES[-1]]):.2f}")
    print(first, second, file=sys.stderr)
    return first, second, leads


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--compile", nargs="*", default=["log", "mpe"], help="KLay's semirings; each takes minutes"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    builds = arguments.compile
    results = [contest(*each, builds, arguments.device) for each in contests(arguments.folder)]
    first, second, leads = zip(*results, strict=True)

    def means(title, leads):
        return [title, *[""] * 5, *(f"{geometric_mean(x):.1f}" for x in zip(*leads, strict=True))]

    header = ["Circuit", "Edges", "One call, µs", "Autograd, µs", "KLay eager", "KLay compiled"]
    header += CASES
    files = len([*(arguments.folder / "circuits").glob("*.sdd")])
    last = [means("Geometric mean", leads), means(f"Of the first {files}", leads[:files])]
    print_table(header, [*first, *last])
    header = ["Times faster at batch", *(f"{size:,}" for size in BATCHES)]
    print_table([*header, "ns for an edge and a row", "Two threads over one"], second)
    print(f"The processor's arithmetic allows {least_nanoseconds():.3f} ns for an edge and a row.")
    in_a_loop, after_a_step = empty_micros(arguments.device)
    print(
        f"An empty autograd function takes {in_a_loop:.0f} µs, or {after_a_step:.0f} after a step."
    )


if __name__ == "__main__":
    main()
