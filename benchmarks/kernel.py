"""Race the kernel against KLay: log q and its gradient, from logits, on one thread.

python benchmarks/kernel.py FOLDER_OF_SDD_FILES [--batch 128] [--compile-peer]
"""

import argparse
import math
import time
from pathlib import Path

import klay
import torch
from torch.nn.functional import logsigmoid

import semiprior as sp


def klay_log_q(path, compiled):
    circuit = klay.Circuit()
    circuit.add_sdd_from_file(str(path))
    module = circuit.to_torch_module("log", compile=compiled)
    # Given both literals' weights, KLay needs no smoothing and is stable.
    return lambda logits: module(logsigmoid(logits), logsigmoid(-logits))[:, 0]


def step(log_q, logits):
    values = log_q(logits)
    return values, torch.autograd.grad(values.sum(), logits)[0]


def race(contestants, logits, rounds=7, round_seconds=0.15):
    """Each one's median seconds for a step. They take turns, so that noise hits all alike."""
    times = [[] for _ in contestants]
    for _ in range(rounds):
        for log_q, seconds in zip(contestants, times, strict=True):
            start, steps = time.perf_counter(), 0
            while time.perf_counter() - start < round_seconds:
                step(log_q, logits)
                steps += 1
            seconds.append((time.perf_counter() - start) / steps)
    return [sorted(seconds)[rounds // 2] for seconds in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--compile-peer", action="store_true", help="also try compiled KLay")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)

    print("| Circuit | Edges | semiprior, µs | KLay eager, µs | KLay compiled, µs | Times faster |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = []
    for path in sorted(arguments.folder.glob("*.sdd")):
        rules = sp.Rules.load(path)
        logits = torch.randn(arguments.batch, rules.width, requires_grad=True)
        ours = sp.RulePrior(rules).log_prob
        peers = [
            klay_log_q(path, compiled) for compiled in (False, True)[: 1 + arguments.compile_peer]
        ]
        for peer in peers:
            torch.testing.assert_close(step(ours, logits), step(peer, logits), rtol=1e-3, atol=1e-3)
        seconds = race([ours, *peers], logits)
        ratios.append(min(seconds[1:]) / seconds[0])
        cells = [f"{1e6 * each:,.0f}" for each in seconds] + ["not run"] * (3 - len(seconds))
        print(
            f"| {path.stem} | {rules.compiled.edges:,} | {' | '.join(cells)} | {ratios[-1]:.1f} |"
        )
    print(f"\nGeometric mean: {math.prod(ratios) ** (1 / len(ratios)):.1f} times faster.")


if __name__ == "__main__":
    main()
