"""MNIST addition: two numbers of N handwritten digits, learnt from their sums alone.

python benchmarks/addition.py FOLDER_OF_TASKS [--digits 4 15 100] [--jobs 2] [--keep FOLDER]
"""

import argparse
import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
from runs import add_run_options, run_all
from tasks import SEEDS, mnist_arrays, print_table

import semiprior as sp

IMAGES_IN_A_STEP, FEWEST_SUMS, SET_ASIDE = 128, 2, 10_000
MOST_STARTS, STUCK = 4, 0.15
RATE, DECAY, WARP, SIZE = 4e-3, 0.05, 1.0, 16


def addition(digits):
    """Digit 0 is the least significant."""
    return sp.Rules.parse(f"""
        label a[0..{digits - 1}], b[0..{digits - 1}] in 0..9
        derived carry[0..{digits}] in 0..1
        derived total[0..{digits}] in 0..9
        carry[0] = 0
        for i in 0..{digits - 1}: a[i] + b[i] + carry[i] = total[i] + 10*carry[i + 1]
        total[{digits}] = carry[{digits}]
    """)


def digits_of_sum(row):
    a, b = (sum(digit * 10**at for at, digit in enumerate(each)) for each in row.tolist())
    return [(a + b) // 10**at % 10 for at in range(row.shape[1] + 1)]


def dealt(images, labels, digits):
    """Each image goes into one sum. The assignments know only the sum's digits."""
    order = torch.randperm(len(images))[: len(images) // (2 * digits) * 2 * digits]
    order = order.view(-1, 2 * digits)
    totals = torch.tensor([digits_of_sum(row.view(2, -1)) for row in labels[order]])
    known = torch.cat([torch.full((len(order), 3 * digits + 1), -1), totals], 1)
    return images[order], known, labels[order]


def trained(prior, images, known, epochs):
    """A network can settle on the wrong names for the digits. Its loss tells, so it restarts."""
    for _ in range(MOST_STARTS):
        model, loss = one_start(prior, images, known, epochs)
        if loss < STUCK:
            break
        print(f"Stuck at a loss of {loss:.2f} for each image.", file=sys.stderr)
    return model


def one_start(prior, images, known, epochs):
    rows, count = images.shape[:2]
    network, warp = sp.ConvNet(10, size=SIZE), sp.RandomWarp(WARP)
    model, size = sp.Slots(network, count), max(FEWEST_SUMS, IMAGES_IN_A_STEP // count)
    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=DECAY, fused=True)
    steps = epochs * math.ceil(rows / size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.15)
    for _ in range(epochs):
        losses = []
        for batch in torch.randperm(rows).split(size):
            warped = warp(images[batch].flatten(0, 1)).unflatten(0, (-1, count))
            loss = -prior.posterior(model(warped)).log_prob(known[batch]).mean() / count
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
    return model.eval(), np.mean(losses)


def run(folder, digits, seed, epochs, set_aside):
    torch.manual_seed(seed)
    train, labels, test, truth = (torch.tensor(np.array(each)) for each in mnist_arrays(folder))
    if set_aside:
        test, truth = train[-SET_ASIDE:], labels[-SET_ASIDE:]
        train, labels = train[:-SET_ASIDE], labels[:-SET_ASIDE]
    start, prior = time.process_time(), sp.RulePrior(addition(digits))
    model = trained(prior, *dealt(train.float(), labels.long(), digits)[:2], epochs)
    seconds = time.process_time() - start
    images, known, own = dealt(test.float(), truth.long(), digits)
    with torch.no_grad():
        best = torch.cat([prior.posterior(model(some)).mode for some in images.split(16)])
    sums = (best == known)[:, -digits - 1 :].all(1).float().mean()
    found = 100 * sums.item(), 100 * (best[:, : 2 * digits] == own).float().mean().item(), seconds
    print(digits, seed, np.round(found, 2), file=sys.stderr)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--digits", type=int, nargs="+", default=[4, 15, 100])
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--set-aside", action="store_true", help="score on training images")
    add_run_options(parser)
    arguments = parser.parse_args()
    rest = arguments.epochs, arguments.set_aside
    runs = [(digits, seed, *rest) for digits in arguments.digits for seed in SEEDS]
    results, rows = run_all(run, arguments.folder, runs, arguments), []
    for digits in arguments.digits:
        sums, each, seconds = np.array([results[digits, seed, *rest] for seed in SEEDS]).T
        by_seed = ", ".join(f"{score:.1f}" for score in sums)
        figures = [f"{sums.mean():.1f}", by_seed, f"{each.mean():.2f}", f"{seconds.max():.0f}"]
        rows.append([digits, *figures])
    print_table(["Digits", "Sums right, %", "By seed", "Digits right, %", "Seconds"], rows)


if __name__ == "__main__":
    import addition as itself  # so that the processes and the kept runs know its functions

    itself.main()
