"""Cross-validation of every learner, once with all the rows and once with the labelled alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from torch import Tensor

from semiprior.data.dataset import BaseDataset
from semiprior.learners.learner import Learner, fit_seeded
from semiprior.selection import racing
from semiprior.selection.out_of_fold import Fold, OutOfFold
from semiprior.selection.plan import Plan
from semiprior.training.run import Run

_MOST_CELLS = 30_000_000


@dataclass(frozen=True)
class CrossValidation:
    """The out-of-fold predictions of both sides.

    Attributes:
        given: With all the rows.
        control: The same learners, splits and seeds without the unlabelled rows, if there are any.
        of_all: Like `given`, on the first splits alone, from before any learner dropped out.
    """

    given: OutOfFold
    control: OutOfFold | None
    of_all: OutOfFold


class _Entry(NamedTuple):
    """A learner on one side: with all the rows, or in the control."""

    name: str
    is_control: bool


def cross_fit(plan: Plan, data: BaseDataset, run: Run, *, control: bool = True) -> CrossValidation:
    """The plan must have splits."""
    _check_names(plan.learners)
    has_control = control and data.labelled_part is not data
    folds: dict[bool, list[Fold]] = {side: [] for side in [False, True][: 1 + has_control]}
    entries = [_Entry(learner.name, side) for side in folds for learner in plan.learners]
    costs = {learner.name: learner.cost(data) or 0.0 for learner in plan.learners}
    sides: dict[bool, OutOfFold] = {}
    count = len(plan.splits)
    with run.progress.stage(1 - plan.final_share):
        for numbers in racing.rounds_of(count, costs, plan.racing_seconds):
            if sides and numbers.stop == count:
                plan = _with_leader_ahead(plan, sides[False], data, run)
            with run.progress.stage(_announced(numbers, count, run)):
                for side, fold in _folds(plan, numbers, entries, data, run):
                    folds[side].append(fold)
            for side, so_far in folds.items():
                names = [each.name for each in entries if each.is_control == side]
                kept = [fold.of_learners(names) for fold in so_far]
                sides[side] = OutOfFold.of(data, kept, frozenset() if side else plan.informed)
            if len(entries) == len(folds) * len(plan.learners):
                of_all = sides[False]
            if numbers.stop < count:
                entries = run.processes.agreed(_survivors(entries, sides, data, costs))
    return CrossValidation(sides[False], sides.get(True), of_all)


def fit_all(
    learners: Sequence[Learner], data: BaseDataset, run: Run, *, at_once: bool = False
) -> dict[str, Any]:
    """Each learner's model of all these rows."""
    _check_names(learners)
    costs = [learner.cost(data) or 0.0 for learner in learners]
    models = run.tasks([partial(_fit_once, x, data) for x in learners], costs, at_once=at_once)
    return {learner.name: model for learner, model in zip(learners, models, strict=True)}


def _announced(numbers: range, count: int, run: Run) -> float:
    """Name these folds in the progress, and return their share of the stage."""
    span = f"fold {numbers.stop}"
    if len(numbers) > 1:
        span = f"folds {numbers.start + 1} to {numbers.stop}"
    run.progress.describe(f"{span} of {count}")
    # The first round of several also builds the graphs, and tries the learners that then lose.
    more = numbers.start == 0 and numbers.stop < count
    return run.progress.share_left() * (len(numbers) + more) / (count - numbers.start + more)


def _survivors(
    entries: list[_Entry], sides: dict[bool, OutOfFold], data: Any, costs: dict[str, float]
) -> list[_Entry]:
    """Each side has its own losers. One that has the same model as a survivor stays for free."""
    models = {each: sides[each.is_control].folds[0].models[each.name] for each in entries}
    running = {side: {*own.names} - racing.losers(data, own, costs) for side, own in sides.items()}
    needed = {models[each] for each in entries if each.name in running[each.is_control]}
    return [each for each in entries if models[each] in needed]


def _with_leader_ahead(plan: Plan, out_of_fold: OutOfFold, data: Any, run: Run) -> Plan:
    """The final fit of a clear leader would else leave a core idle."""
    if not plan.is_parallel or plan.final_folds < 1 or run.processes.count > 1:
        return plan
    leader = racing.leader(data, out_of_fold)
    ahead = [partial(_fit_once, each, data) for each in plan.learners if each.name == leader]
    return replace(plan, ahead=[*plan.ahead, *ahead])


def _fit_once(learner: Learner, data: BaseDataset, run: Run) -> Any:
    # The learner is kept beside its model, so that no other gets its `id`.
    key = id(learner), run.seed, run.part, run.is_control
    return data.once(key, lambda: (fit_seeded(learner, data, run), learner))[0]


def _folds(
    plan: Plan, numbers: range, entries: list[_Entry], data: BaseDataset, run: Run
) -> Iterator[tuple[bool, Fold]]:
    """A fold for each side and each of these splits."""
    # A fold holds a copy of the table, so a large one's folds take turns.
    at_once = max(1, _MOST_CELLS // data.cells)
    for first in range(numbers.start, numbers.stop, at_once):
        some = range(first, min(first + at_once, numbers.stop))
        parts = {number: data.take(plan.splits[number].training) for number in some}
        with run.progress.stage(len(some) / len(numbers)):
            fitted = _fitted(plan, parts, entries, data, run)
        for number, side in product(some, dict.fromkeys(each.is_control for each in entries)):
            ours = {k.name: fitted[number, k] for k in entries if k.is_control == side}
            models = {name: model for name, (model, _) in ours.items()}
            outputs = {name: own for name, (_, own) in ours.items()}
            baseline = plan.baseline(parts[number].labelled_part if side else parts[number])
            yield side, Fold(plan.splits[number], models, outputs, baseline)


def _fitted(
    plan: Plan, parts: dict[int, BaseDataset], entries: list[_Entry], data: BaseDataset, run: Run
) -> dict[tuple[int, _Entry], tuple[Any, Tensor]]:
    """Each entry's model of each training part, with its outputs for the held-out rows."""
    fitted = {}

    def fit(number: int, learner: Learner, run: Run) -> None:
        for entry in (each for each in entries if each.name == learner.name):
            rows = parts[number].labelled_part if entry.is_control else parts[number]
            own = replace(run, part=f"fold {number}", is_control=entry.is_control)
            # The control's networks are those that were just trained, so it takes little time.
            with run.progress.stage(not entry.is_control):
                model = fit_seeded(learner, rows, own)
            predict = partial(plan.predict, model, data, plan.splits[number].held_out)
            fitted[number, entry] = model, parts[number].once(model, predict)

    running = [each for each in plan.learners if any(each.name == one.name for one in entries)]
    pairs = [(number, learner) for learner in running for number in parts]
    costs = [learner.cost(parts[number]) or 0.0 for number, learner in pairs]
    tasks: list[Callable[[Run], object]] = [partial(fit, *pair) for pair in pairs]
    if max(parts) or len(plan.splits) == 1:  # what has been done costs nothing the next time
        tasks, costs = [*tasks, *plan.ahead], costs + [max(costs) / 2] * len(plan.ahead)
    run.tasks(tasks, costs, at_once=plan.is_parallel)
    return fitted


def _check_names(learners: Sequence[Learner]) -> None:
    if len({learner.name for learner in learners}) < len(learners):
        raise ValueError("each learner needs a name of its own.")
