"""The plan of a fit: its learners and splits, within a budget.

Seconds are on one core. They are counted from sizes and never measured, so a seed fixes a model.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.learners.defaults import FitConfig, default_learners, favourites
from semiprior.learners.informed import WeaklySupervised, unwrapped
from semiprior.learners.learner import Learner
from semiprior.learners.network import Network
from semiprior.learners.streamed import MOST_UNSEEN, streamed_rows
from semiprior.selection.out_of_fold import Baseline, BaseRates, logits_for
from semiprior.selection.splits import Split, rows_held_out, splits_of
from semiprior.training.run import Run

TOO_FEW = "too few labelled rows, or groups of them, can be held out"
TOO_SLOW = "this network takes too long to train for each fold"
# The standard error of a share of n rows is at most 0.5 / √n.
NO_LABELS = (
    "no row is labelled, and only labels are scored. Label 100 rows, chosen at random, for an "
    "estimate with a standard error of at most 5 points; 20 give a first rough one"
)

# For a table's networks over all folds. Folds are dropped to meet it, and then steps.
_SECONDS, _FEWEST_HELD_OUT, _FEWEST_STEPS = 65.0, 300, 200
# A network for images, or the user's, cannot be made smaller. Past this it is trained untested.
SECONDS_FOR_OTHERS = 180.0
_MOST_REPEATS, _SECONDS_FOR_REPEATS = 3, 15.0
RACING_SECONDS = 2.0


@dataclass(frozen=True)
class Plan:
    """The learners, and the splits to try them on.

    Attributes:
        reason: Why there are no splits. Each learner is then fitted `repeats` times.
        is_auto: False for a single method, whose network is left as its prior made it.
        is_parallel: Whether the learners may run side by side. The user's own code may not.
        racing_seconds: Where a fold costs as much, clear losers drop out after the first folds.
        informed: The learners that are trained on soft labels from weak supervision.
        most_stacked: The most held-out rows that the ensemble weights are fitted to.
        ahead: Work that is needed later, and can share the cores with the later folds.
        final_folds: For the progress: the final fit takes about as long as so many folds.
        predict, baseline: The task's way to a model's outputs for some rows, and to its baseline.
    """

    learners: list[Learner]
    splits: list[Split]
    reason: str = ""
    repeats: int = 1
    is_auto: bool = True
    is_parallel: bool = False
    racing_seconds: float = math.inf
    informed: frozenset[str] = frozenset()
    most_stacked: int = 5000
    ahead: Sequence[Callable[[Run], object]] = ()
    final_folds: float = 1.0
    predict: Callable[[Any, Any, Tensor], Tensor] = logits_for
    baseline: Callable[[Any], Baseline] = BaseRates.of

    @property
    def final_share(self) -> float:
        return self.final_folds / (len(self.splits) + self.final_folds)


def plan_for(data: Dataset, config: FitConfig, run: Run) -> Plan:
    """The default classifiers, with as many folds and steps as the budget allows."""
    plan = _within_budget(data, config, run)
    if 0 < rows_held_out(plan.splits) <= MOST_UNSEEN * streamed_rows(data):
        plan = replace(plan, final_folds=0.05)  # the streamed models are kept
    weak = [each.name for each in plan.learners if isinstance(each, WeaklySupervised)]
    return replace(
        plan,
        is_parallel=config.are_built_in(data),
        racing_seconds=RACING_SECONDS,
        informed=frozenset(weak if data.hints.are_on_rows else ()),
    )


def affordable(splits: list[Split], seconds_each: float) -> list[Split]:
    """The first splits, as many as the budget allows or as hold out enough rows."""
    while (
        seconds_each * (len(splits) + 1) > _SECONDS
        and rows_held_out(splits[:-1]) >= _FEWEST_HELD_OUT
    ):
        splits = splits[:-1]
    return splits


def steps_of(learners: list[Learner]) -> int:
    """The most that any of their networks takes, or 0 if there is none."""
    networks = (each for each in map(unwrapped, learners) if isinstance(each, Network))
    return max((each.schedule.steps for each in networks), default=0)


def _within_budget(data: Dataset, config: FitConfig, run: Run) -> Plan:
    learners, is_table = default_learners(data, config), isinstance(data.x, TableFeatures)
    each = sum(one.cost(data) or 0 for one in learners if isinstance(unwrapped(one), Network))
    if config.choice.method != "auto":
        repeats = int(_SECONDS_FOR_REPEATS / each) if is_table else 1
        reason = "only the method `auto` tests that, and `compare`"
        reason = reason if len(data.labelled) else NO_LABELS
        return Plan(learners, [], reason, min(max(repeats, 1), _MOST_REPEATS), is_auto=False)
    if not (splits := splits_of(data, run)):
        return Plan(favourites(learners, data), [], TOO_FEW if len(data.labelled) else NO_LABELS)
    if not is_table and each * (len(splits) + 1) > SECONDS_FOR_OTHERS:
        return Plan(favourites(learners, data), [], TOO_SLOW)
    if not is_table or config.steps:
        return Plan(learners, splits)
    splits, usual = affordable(splits, each), steps_of(learners)
    steps = max(_FEWEST_STEPS, int(usual * _SECONDS / (each * (len(splits) + 1))))
    return Plan(default_learners(data, config.with_steps(min(steps, usual))), splits)
