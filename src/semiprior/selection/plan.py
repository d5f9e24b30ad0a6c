"""What a fit may cost. Seconds are counted from sizes, never measured, so a seed fixes a model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.features.neighbours import spaced
from semiprior.learners.defaults import FitConfig, default_learners, favourites
from semiprior.learners.informed import unwrapped
from semiprior.learners.learner import Learner
from semiprior.learners.network import Network
from semiprior.learners.streamed import MOST_UNSEEN, streamed_rows
from semiprior.selection.racing import Racing
from semiprior.selection.splits import Folds, Split, rows_held_out
from semiprior.training.run import Run

TOO_FEW = "too few labelled rows, or groups of them, can be held out"
# The standard error of a share of n rows is at most 0.5 / √n.
NO_LABELS = (
    "no row is labelled, and only labels are scored. Label 100 rows, chosen at random, for an "
    "estimate with a standard error of at most 5 points; 20 give a first rough one"
)


@dataclass(frozen=True)
class Plan:
    """The learners, and the splits to try them on.

    Attributes:
        reason: Why there are no splits. Each learner is then fitted `repeats` times.
        is_auto: False for a single method, whose network is left as its prior made it.
        is_parallel: Whether the learners may run side by side. The user's own code may not.
        ahead: Work that is needed later, and can share the cores with the later folds.
        final_folds: For the progress: the final fit takes about as long as so many folds.
    """

    learners: list[Learner]
    splits: list[Split]
    reason: str = ""
    repeats: int = 1
    is_auto: bool = True
    is_parallel: bool = False
    racing: Racing = Racing(least_seconds=math.inf)
    ahead: Sequence[Callable[[Run], object]] = ()
    final_folds: float = 1.0

    @property
    def final_share(self) -> float:
        return self.final_folds / (len(self.splits) + self.final_folds)


@dataclass(frozen=True)
class FitBudget:
    """The caps on a fit's time, in seconds on one core, and on the rows that judge it.

    Attributes:
        seconds: For a table's networks, over all folds. To meet it, folds are dropped while
            `fewest_held_out` rows remain, and then steps, down to `fewest_steps`.
        seconds_for_others: A network for images, or the user's, cannot be made smaller. Past this
            it is trained once, untested.
        repeats: A single method trains up to so many networks within `seconds_for_repeats`.
        stacked_rows: The fewest and the most held-out rows that the mix is fitted to. Between
            them, the rows times the circuit's edges stay within `stacked_edges`.
        searched_rows: Likewise for the rows that are scored under blocks, where each costs a
            search by the solver. The rows times the logits stay within `searched_logits`.
    """

    folds: Folds = Folds()
    racing: Racing = Racing()
    seconds: float = 65.0
    seconds_for_others: float = 180.0
    fewest_held_out: int = 300
    fewest_steps: int = 200
    repeats: int = 3
    seconds_for_repeats: float = 15.0
    stacked_rows: tuple[int, int] = (300, 5000)
    stacked_edges: int = 20_000_000
    searched_rows: tuple[int, int] = (30, 300)
    searched_logits: int = 100_000

    def plan(self, data: Dataset, config: FitConfig, run: Run) -> Plan:
        """The default learners, with as many folds and steps as the budget allows."""
        plan = self._plan(data, config, run)
        if 0 < rows_held_out(plan.splits) <= MOST_UNSEEN * streamed_rows(data):
            plan = replace(plan, final_folds=0.05)  # the streamed models are kept
        return replace(plan, is_parallel=config.are_built_in(data), racing=self.racing)

    def _plan(self, data: Dataset, config: FitConfig, run: Run) -> Plan:
        learners, is_table = default_learners(data, config), isinstance(data.x, TableFeatures)
        each = sum(one.cost(data) or 0 for one in learners if isinstance(unwrapped(one), Network))
        if config.choice.method != "auto":
            repeats = int(self.seconds_for_repeats / each) if is_table else 1
            reason = "only the method `auto` tests that, and `compare`"
            reason = reason if len(data.labelled) else NO_LABELS
            return Plan(learners, [], reason, _between(repeats, (1, self.repeats)), is_auto=False)
        if not (splits := self.folds.splits(data, run)):
            return Plan(
                favourites(learners, data), [], TOO_FEW if len(data.labelled) else NO_LABELS
            )
        if not is_table and each * (len(splits) + 1) > self.seconds_for_others:
            reason = "this network takes too long to train for each fold"
            return Plan(favourites(learners, data), [], reason)
        if not is_table or config.steps:
            return Plan(learners, splits)
        while each * (len(splits) + 1) > self.seconds and self._can_spare_one(splits):
            splits = splits[:-1]
        usual = steps_of(learners)
        steps = max(self.fewest_steps, int(usual * self.seconds / (each * (len(splits) + 1))))
        return Plan(default_learners(data, config.with_steps(min(steps, usual))), splits)

    def stacked(self, data: Dataset, held_out: int) -> Tensor:
        """Which of so many held-out rows to fit the mix to."""
        most = _between(self.stacked_edges // (1 + data.rules.edges), self.stacked_rows)
        return spaced(torch.arange(held_out), most)

    def scored(self, data: Dataset, rows: Tensor) -> Tensor:
        """Which of these rows to score."""
        if data.rules.evaluator != "blocks":
            return rows
        return spaced(rows, _between(self.searched_logits // data.space.width, self.searched_rows))

    def _can_spare_one(self, splits: list[Split]) -> bool:
        return rows_held_out(splits[:-1]) >= self.fewest_held_out


def steps_of(learners: list[Learner]) -> int:
    return max(
        each.schedule.steps for each in map(unwrapped, learners) if isinstance(each, Network)
    )


def _between(value: int, bounds: tuple[int, int]) -> int:
    return min(max(value, bounds[0]), bounds[1])
