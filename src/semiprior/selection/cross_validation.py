"""Every learner on every split, once with all the rows and once with the labelled ones alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.learners.informed import WeaklySupervised
from semiprior.learners.learner import Learner, fit_seeded
from semiprior.learners.scaling import best_scale
from semiprior.selection.out_of_fold import Fold, OutOfFold
from semiprior.selection.plan import Plan
from semiprior.selection.splits import Split
from semiprior.training.checkpoint import State
from semiprior.training.loop import outputs_of
from semiprior.training.run import Run
from semiprior.weak.informed import trust_in_votes

_MOST_CELLS = 30_000_000
_FIRST_HEAT_MORE = 1.0  # in folds


@dataclass(frozen=True)
class CrossValidation:
    """The outcome of cross-validation.

    Attributes:
        given: With all the rows. It is None if the plan has no splits.
        control: The same learners, splits and seeds, without the rows that have no label. It is
            None too if there are no such rows.
        of_all: Like `given`, on the first splits alone, from before any learner dropped out.
    """

    data: Dataset
    plan: Plan
    given: OutOfFold | None = None
    control: OutOfFold | None = None
    of_all: OutOfFold | None = None


class _Entry(NamedTuple):
    """A learner on one side: with all the rows, or in the control."""

    name: str
    is_control: bool


class _Tried(NamedTuple):
    model: nn.Module
    logits: Tensor


def cross_fit(plan: Plan, data: Dataset, run: Run, *, control: bool = True) -> CrossValidation:
    if not plan.splits:
        return CrossValidation(data, plan)
    if run.checkpoint.version == 1 and isinstance(data.x, TableFeatures):
        _migrate_checkpoint(data, plan.splits, run.checkpoint.states)
    _check_names(plan.learners)
    has_control = control and data.labelled_part is not data
    sides: dict[bool, list[Fold]] = {side: [] for side in [False, True][: 1 + has_control]}
    entries = [_Entry(learner.name, side) for side in sides for learner in plan.learners]
    wrapped = [each.name for each in plan.learners if isinstance(each, WeaklySupervised)]
    informed = frozenset(wrapped if data.hints.are_on_rows else ())
    costs = {learner.name: learner.cost(data) or 0.0 for learner in plan.learners}
    out_of_fold: dict[bool, OutOfFold] = {}
    of_all, count, first_plan = None, len(plan.splits), plan
    with run.progress.stage(1 - plan.final_share):
        for heat in plan.racing.of(count, costs):
            if out_of_fold and heat.stop == count:
                plan = _with_leader_ahead(plan, out_of_fold[False], data, run)
            folds = (
                f"fold {heat.stop}" if len(heat) == 1 else f"folds {heat.start + 1} to {heat.stop}"
            )
            run.progress.say(f"{folds} of {count}")
            # The first of several also builds the graphs, and tries the learners that then lose.
            more = _FIRST_HEAT_MORE * (heat.start == 0 and heat.stop < count)
            share = (len(heat) + more) / (count - heat.start + more)
            with run.progress.stage(run.progress.share_left() * share):
                for side, fold in _folds(plan, heat, entries, data, run):
                    sides[side].append(fold)
            for side, folds_so_far in sides.items():
                names = [each.name for each in entries if each.is_control == side]
                kept = [fold.of_learners(names) for fold in folds_so_far]
                out_of_fold[side] = OutOfFold.of(data, kept, frozenset() if side else informed)
            if len(entries) == len(sides) * len(plan.learners):
                of_all = out_of_fold[False]
            if heat.stop < count:
                entries = run.processes.agreed(
                    _still_running(entries, out_of_fold, plan, data, costs)
                )
    return CrossValidation(data, first_plan, out_of_fold[False], out_of_fold.get(True), of_all)


def _still_running(
    entries: list[_Entry],
    out_of_fold: dict[bool, OutOfFold],
    plan: Plan,
    data: Dataset,
    costs: dict[str, float],
) -> list[_Entry]:
    """Each side has its own losers. One that has the same model as a survivor stays for free."""
    models = {each: out_of_fold[each.is_control].folds[0].models[each.name] for each in entries}
    losers = {side: plan.racing.losers(data, each, costs) for side, each in out_of_fold.items()}
    needed = {
        models[each]
        for each in entries
        if each.name in out_of_fold[each.is_control].names
        and each.name not in losers[each.is_control]
    }
    return [each for each in entries if models[each] in needed]


def _with_leader_ahead(plan: Plan, out_of_fold: OutOfFold, data: Dataset, run: Run) -> Plan:
    """The final fit of a clear leader would else leave a core idle."""
    if not plan.is_parallel or plan.final_folds < 1 or run.processes.count > 1:
        return plan
    leader = plan.racing.leader(data, out_of_fold)
    ahead = [partial(_fit_once, each, data) for each in plan.learners if each.name == leader]
    return replace(plan, ahead=[*plan.ahead, *ahead])


def _fit_once(learner: Learner, data: Dataset, run: Run) -> nn.Module:
    # The learner is kept beside its model, so that no other gets its `id`.
    key = id(learner), run.seed, run.part, run.is_control
    return data.once(key, lambda: (fit_seeded(learner, data, run), learner))[0]


def _folds(
    plan: Plan, numbers: range, entries: list[_Entry], data: Dataset, run: Run
) -> Iterator[tuple[bool, Fold]]:
    """For each side and each of these splits."""
    # A fold holds a copy of the table, so a large one's folds take turns.
    at_once = max(1, _MOST_CELLS // data.x.values.numel())
    for first in range(numbers.start, numbers.stop, at_once):
        some = range(first, min(first + at_once, numbers.stop))
        parts = {number: data.take(plan.splits[number].training) for number in some}
        with run.progress.stage(len(some) / len(numbers)):
            tried = _tried(plan, parts, entries, data, run)
        for number, side in product(some, dict.fromkeys(each.is_control for each in entries)):
            ours = {k.name: tried[number, k] for k in entries if k.is_control == side}
            models = {name: each.model for name, each in ours.items()}
            logits = {name: each.logits for name, each in ours.items()}
            rows = parts[number].labelled_part if side else parts[number]
            known = rows.proportions, rows.base_logits, trust_in_votes(rows)
            yield side, Fold(plan.splits[number], models, logits, *known)


def _tried(
    plan: Plan, parts: dict[int, Dataset], entries: list[_Entry], data: Dataset, run: Run
) -> dict[tuple[int, _Entry], _Tried]:
    tried = {}

    def try_out(number: int, learner: Learner, run: Run) -> None:
        features = data.x.for_models(plan.splits[number].held_out)
        for entry in (each for each in entries if each.name == learner.name):
            rows = parts[number].labelled_part if entry.is_control else parts[number]
            own = replace(run, part=f"fold {number}", is_control=entry.is_control)
            # The control's networks are those that were just trained, so it takes little time.
            with run.progress.stage(not entry.is_control):
                model = fit_seeded(learner, rows, own)
            logits = parts[number].once(model, partial(outputs_of, model, features))
            tried[number, entry] = _Tried(model, logits)

    running = [each for each in plan.learners if any(each.name == one.name for one in entries)]
    pairs = [(number, learner) for learner in running for number in parts]
    costs = [learner.cost(parts[number]) or 0.0 for number, learner in pairs]
    tasks: list[Callable[[Run], object]] = [partial(try_out, *pair) for pair in pairs]
    if max(parts) or len(plan.splits) == 1:  # what has been done costs nothing the next time
        tasks, costs = [*tasks, *plan.ahead], costs + [max(costs) / 2] * len(plan.ahead)
    run.tasks(tasks, costs, at_once=plan.is_parallel)
    return tried


def fit_all(
    learners: Sequence[Learner], data: Dataset, run: Run, *, at_once: bool = False
) -> dict[str, nn.Module]:
    _check_names(learners)
    costs = [learner.cost(data) or 0.0 for learner in learners]
    models = run.tasks([partial(_fit_once, x, data) for x in learners], costs, at_once=at_once)
    return {learner.name: model for learner, model in zip(learners, models, strict=True)}


def _check_names(learners: Sequence[Learner]) -> None:
    if len({learner.name for learner in learners}) < len(learners):
        raise ValueError("each learner needs a name of its own.")


def _migrate_checkpoint(data: Dataset, splits: list[Split], states: dict[str, State]) -> None:
    """In format 1, a fold's networks take the columns on the scale that suits the whole table.

    Those of a fold that now chooses another scale must be trained again.
    """
    for number, split in enumerate(splits):
        if best_scale(data.take(split.training), tie=0) != best_scale(data, tie=0):
            for name in [name for name in states if name.endswith(f"fold {number}")]:
                del states[name]
