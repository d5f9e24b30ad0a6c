"""Every learner on every split, once with all the rows and once with the labelled ones alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.data.features.kinds import Table
from semiprior.learners.informed import Informed
from semiprior.learners.learner import Learner, fit_seeded
from semiprior.learners.scaling import best_scale
from semiprior.selection.budget import Plan
from semiprior.selection.splits import Split
from semiprior.teaching.informed import trust_in_votes
from semiprior.teaching.trust import Tally, Trust
from semiprior.training.checkpoint import State
from semiprior.training.loop import outputs_of
from semiprior.training.run import Run

# No learner, but mixed in like one: the logits of a model that sees no features.
BASE = "base rates"
# Nor this: what the rules of thumb add on the rows where they apply.
VOTES = "rules of thumb"


@dataclass(frozen=True)
class Fold:
    """What was fitted on one split: the models by their learners' names, π and the trust."""

    split: Split
    models: dict[str, nn.Module]
    proportions: Tensor
    base_logits: Tensor
    trust: Trust | None = None


@dataclass(frozen=True)
class Trials:
    """What each fold's models say of the rows that they have not seen.

    Attributes:
        rows: The held-out rows' positions.
        numbers: For each, its fold's.
        logits: For each learner by name, for `BASE`, and for `VOTES` if there are any.
        informed: The learners that were taught by guesses for the unlabelled rows.
    """

    folds: list[Fold]
    rows: Tensor
    numbers: Tensor
    logits: dict[str, Tensor]
    informed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: Dataset, folds: list[Fold], informed: frozenset[str]) -> "Trials":
        logits: dict[str, list[Tensor]] = {}
        for fold in folds:
            features = data.x.for_models(fold.split.held_out)
            logits.setdefault(BASE, []).append(fold.base_logits.expand(len(features), -1))
            for name, model in fold.models.items():
                logits.setdefault(name, []).append(outputs_of(model, features))
            if fold.trust:
                votes = Tally(data.hints.take(fold.split.held_out, len(data)).votes)
                usual = torch.stack([logits[name][-1] for name in fold.models]).mean(0)
                logits.setdefault(VOTES, []).append(
                    fold.trust.logits(votes, data.space.layout, usual)
                )
        rows = [fold.split.held_out for fold in folds]
        numbers = torch.cat([torch.full_like(part, at) for at, part in enumerate(rows)])
        joined = {name: torch.cat(parts) for name, parts in logits.items()}
        return cls(folds, torch.cat(rows), numbers, joined, informed)

    def among(self, at: Tensor) -> "Trials":
        logits = {name: each[at] for name, each in self.logits.items()}
        return replace(self, rows=self.rows[at], numbers=self.numbers[at], logits=logits)

    @property
    def names(self) -> list[str]:
        """The learners'. Of those that gave the very same models, only the first counts."""
        by_models: dict[tuple[nn.Module, ...], str] = {}
        for name in self.folds[0].models:
            by_models.setdefault(tuple(fold.models[name] for fold in self.folds), name)
        return list(by_models.values())


@dataclass(frozen=True)
class OutOfFold:
    """The outcome of cross-validation.

    Attributes:
        given: With all the rows. It is None if the plan has no splits.
        control: The same learners, splits and seeds, without the rows that have no label. It is
            None too if there are no such rows.
    """

    data: Dataset
    plan: Plan
    given: Trials | None = None
    control: Trials | None = None


def cross_fit(plan: Plan, data: Dataset, run: Run, *, control: bool = True) -> OutOfFold:
    if not plan.splits:
        return OutOfFold(data, plan)
    if run.checkpoint.version == 1 and isinstance(data.x, Table):
        _migrate_checkpoint(data, plan.splits, run.checkpoint.states)
    sides: dict[bool, list[Fold]] = {False: []}
    if control and data.labelled_part is not data:
        sides[True] = []
    for number, split in enumerate(plan.splits):
        training, part = data.take(split.training), f"fold {number}"
        for is_control, folds in sides.items():
            rows = training.labelled_part if is_control else training
            # The control's networks are those that were just trained, so it takes little time.
            with run.progress.stage(0 if is_control else 1 / (len(plan.splits) + 1)):
                models = fit_all(
                    plan.learners, rows, replace(run, part=part, is_control=is_control)
                )
            folds.append(
                Fold(split, models, rows.proportions, rows.base_logits, trust_in_votes(rows))
            )
    wrapped = [each.name for each in plan.learners if isinstance(each, Informed)]
    informed = {False: frozenset(wrapped if data.hints.are_on_rows else ()), True: frozenset[str]()}
    return OutOfFold(data, plan, *(Trials.of(data, sides[side], informed[side]) for side in sides))


def fit_all(learners: Sequence[Learner], data: Dataset, run: Run) -> dict[str, nn.Module]:
    if len({learner.name for learner in learners}) < len(learners):
        raise ValueError("each learner needs a name of its own.")
    costs, models = [learner.cost(data) or 0.0 for learner in learners], {}
    for learner, cost in zip(learners, costs, strict=True):
        with run.progress.stage(cost / (sum(costs) or 1)):
            models[learner.name] = fit_seeded(learner, data, run)
    return models


def _migrate_checkpoint(data: Dataset, splits: list[Split], states: dict[str, State]) -> None:
    """In format 1, a fold's networks take the columns on the scale that suits the whole table.

    Those of a fold that now chooses another scale must be trained again.
    """
    for number, split in enumerate(splits):
        if best_scale(data.take(split.training)) != best_scale(data):
            for name in [name for name in states if name.endswith(f"fold {number}")]:
                del states[name]
