"""What exact rules add to a training step, and how long the commands take to start.

python benchmarks/overhead.py FOLDER_OF_TASKS
"""

import argparse
import subprocess
import sys
from pathlib import Path

import torch
from tasks import print_table
from timing import race
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

import semiprior as sp

BATCH, FEATURES, HIDDEN = 128, 512, 512


def stepper(width, loss_of):
    network = nn.Sequential(
        *(nn.Linear(FEATURES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU()),
        nn.Linear(HIDDEN, width),
    )
    # A small rate keeps the weights, and so the work, alike from the first step to the last.
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-6, fused=True)
    features = torch.randn(BATCH, FEATURES)

    def step():
        optimiser.zero_grad()
        loss_of(network(features)).backward()
        optimiser.step()

    step()
    return step


def steps(path):
    rules = sp.Rules.load(path)
    prior = sp.RulePrior(rules)
    known = prior.posterior(torch.randn(BATCH, rules.width)).sample()
    targets = known.float()

    def plain(logits):
        return binary_cross_entropy_with_logits(logits, targets)

    losses = {
        "Cross-entropy": plain,
        "Cross-entropy and `RulePrior`": lambda x: plain(x) - 0.1 * prior.log_prob(x).mean(),
        "The posterior's likelihood": lambda x: -prior.posterior(x).log_prob(known).mean(),
    }
    seconds = race(*(stepper(rules.width, loss) for loss in losses.values()), rounds=61)
    rows = [
        [name, f"{1e3 * each:.2f}", f"{each / seconds[0]:.2f}"]
        for name, each in zip(losses, seconds, strict=True)
    ]
    print_table(["Loss", "ms for a step", "Times cross-entropy"], rows)


def starts(path):
    def command(*arguments):
        line = [Path(sys.executable).with_name("semiprior"), *arguments]
        subprocess.run(line, check=True, capture_output=True)

    lines = {"--help": ["--help"], "rules check": ["rules", "check", path]}
    command(*lines["rules check"])
    seconds = race(*(lambda line=line: command(*line) for line in lines.values()))
    rows = [[f"`{name}`", f"{each:.2f}"] for name, each in zip(lines, seconds, strict=True)]
    print_table(["Command", "Seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    road = parser.parse_args().folder / "road" / "requirements.cnf"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    steps(road)
    starts(road)
