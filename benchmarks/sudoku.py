"""Sudokus of MNIST digits, learnt from unlabelled boards and one or two pictures of each digit.

python benchmarks/sudoku.py FOLDER_OF_TASKS [--sides 4 9] [--set-aside] [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from runs import add_run_options, run_all
from scipy.optimize import linear_sum_assignment
from tasks import SEEDS, from_folder, mnist_arrays, print_table, spread
from torch import Tensor
from torch.nn.functional import cross_entropy

import semiprior as sp


@dataclass(frozen=True)
class Setting:
    labelled: int  # pictures of each digit
    shown: str  # the columns that an unlabelled board shows: every `cell`, or each `given`
    boards: int
    batch: int
    steps: int


SETTINGS = {4: Setting(2, "cell", 500, 4, 400), 9: Setting(1, "given", 1500, 4, 2000)}
PRIORS = {
    "exact": sp.RulePrior,
    "relaxed": partial(sp.RelaxedPrior, g=lambda t: t * t * (3 - 2 * t)),
    "fuzzy": sp.FuzzyPrior,
    "labels alone": None,
}
RATE, DECAY, WARP, SIZE, WEIGHT, WARM_UP = 4e-3, 0.05, 0.7, 12, 3, 0.15
TEST_BOARDS, SET_ASIDE, MARGIN = 300, 10_000, 2


@dataclass(frozen=True)
class Boards:
    """A picture for each cell that is not blank."""

    images: Tensor
    places: Tensor  # (boards, cells): positions in `images`, or −1 for a blank

    @classmethod
    def dealt(cls, grids, images, digits):
        """Each cell gets a picture of its digit, and no picture is used twice. 0 is a blank."""
        places = torch.full_like(grids, -1)
        for digit in range(1, grids.max() + 1):
            own, cells = (digits == digit).nonzero()[:, 0], grids == digit
            places[cells] = own[torch.randperm(len(own))[: cells.sum()]]
        return cls(images, places)

    def pictures(self, rows=slice(None)):
        places = self.places[rows]
        return self.images[places[places >= 0]]

    def logits(self, of_pictures, rows=slice(None)):
        """A blank cell has logits of 0, which favour no digit."""
        is_shown = self.places[rows] >= 0
        logits = of_pictures.new_zeros(*is_shown.shape, of_pictures.shape[1])
        logits[is_shown] = of_pictures
        return logits.flatten(1)


def grids_of(table, columns):
    return torch.tensor(table.filter(like=columns).to_numpy(int))


def trained(prior, labelled, classes, boards, setting):
    """With a prior, the labels count only in the warm-up: later they would just be memorised."""
    network, warp = sp.ConvNet(int(classes.max()) + 1, size=SIZE), sp.RandomWarp(WARP)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, setting.steps, pct_start=WARM_UP
    )
    for step, rows in enumerate(torch.randint(setting.boards, (setting.steps, setting.batch))):
        if prior is None:
            loss = cross_entropy(network(warp(labelled)), classes)
        else:
            count = len(labelled) if step < WARM_UP * setting.steps else 0
            logits = network(warp(torch.cat([labelled[:count], boards.pictures(rows)])))
            log_prior = prior.log_prob(boards.logits(logits[count:], rows))
            loss = -WEIGHT * log_prior.sum() / len(logits[count:])
            if count:
                loss = loss + cross_entropy(logits[:count], classes)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def named(network, labelled, classes):
    """The rules hold under any renaming of the digits, so the labels must name the outputs."""
    log_probs = network(labelled).log_softmax(1)
    by_class = torch.stack([log_probs[classes == each].sum(0) for each in classes.unique()])
    order = linear_sum_assignment(by_class, maximize=True)[1]
    return torch.no_grad()(lambda images: torch.cat([*map(network, images.split(256))])[:, order])


def completed(rules, logits, givens, solutions):
    """For each board: is every given read rightly, and is the posterior's mode the solution?"""
    readings = logits.unflatten(1, (givens.shape[1], -1)).argmax(2) + 1
    is_read = ((readings == givens) | (givens == 0)).all(1)
    # A puzzle has one solution, which is the mode if the givens are read. That saves a search.
    is_solved = is_read.clone()
    modes = sp.RulePrior(rules).posterior(logits[~is_read]).mode
    is_solved[~is_read] = (modes + 1 == solutions[~is_read]).all(1)
    return is_read, is_solved


def run(folder, side, name, seed, set_aside):
    warnings.simplefilter("ignore", sp.ApproximationWarning)
    torch.manual_seed(seed)
    task, setting = from_folder(folder / f"sudoku{side}", without="given"), SETTINGS[side]
    images, digits, test_images, test_digits = map(torch.tensor, mnist_arrays(folder))
    images, test_images = (
        each[:, MARGIN:-MARGIN, MARGIN:-MARGIN].float() for each in (images, test_images)
    )
    puzzles = task.test
    if set_aside:
        test_images, test_digits = images[-SET_ASIDE:], digits[-SET_ASIDE:]
        images, digits = images[:-SET_ASIDE], digits[:-SET_ASIDE]
        puzzles = task.train[-TEST_BOARDS:]
    puzzles = puzzles.sample(TEST_BOARDS, random_state=seed)
    givens = grids_of(puzzles, "given")
    test = Boards.dealt(givens, test_images, test_digits)

    classes, digits = torch.arange(side).repeat(setting.labelled), digits.clone()
    chosen = Boards.dealt(classes[None] + 1, images, digits)
    digits[chosen.places] = 0  # so that they are on no board
    boards = Boards.dealt(grids_of(task.train[: setting.boards], setting.shown), images, digits)
    prior = PRIORS[name] and PRIORS[name](task.rules)
    start = time.process_time()
    network = trained(prior, chosen.pictures(), classes, boards, setting)
    seconds = time.process_time() - start

    read = named(network, chosen.pictures(), classes)
    occurs = (test_digits >= 1) & (test_digits <= side)
    is_right = read(test_images[occurs]).argmax(1) + 1 == test_digits[occurs]
    logits = test.logits(read(test.pictures()))
    of_boards = completed(task.rules, logits, givens, grids_of(puzzles, "cell"))
    found = [100 * each.float().mean().item() for each in (is_right, *of_boards)] + [seconds]
    print(side, name, seed, np.round(found, 2), file=sys.stderr)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sides", type=int, nargs="+", choices=SETTINGS, default=[*SETTINGS])
    parser.add_argument("--priors", nargs="+", choices=PRIORS, default=[*PRIORS])
    parser.add_argument("--set-aside", action="store_true", help="score on training images")
    add_run_options(parser)
    arguments = parser.parse_args()
    cases = [(side, name) for side in arguments.sides for name in arguments.priors]
    runs = [(*case, seed, arguments.set_aside) for case in cases for seed in SEEDS]
    results, rows = run_all(run, arguments.folder, runs, arguments), []
    for side, name in cases:
        by_seed = [results[side, name, seed, arguments.set_aside] for seed in SEEDS]
        *scores, seconds = np.transpose(by_seed)
        rows.append([f"{side}×{side}, {name}", *map(spread, scores), f"{seconds.mean():.0f}"])
    print_table(["Board, prior", "Digits", "Boards read", "Boards completed", "Seconds"], rows)


if __name__ == "__main__":
    import sudoku  # so that the processes and the kept runs know its functions by one name

    sudoku.main()
