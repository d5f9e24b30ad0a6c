"""From a dataset to a selection, in the way that suits how its labels were picked."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from semiprior.data.dataset import Dataset
from semiprior.data.schema import Schema
from semiprior.decisions.costs import Costs
from semiprior.decisions.goals import Goal
from semiprior.errors import SemipriorError, some_of
from semiprior.learners.defaults import FitConfig
from semiprior.learners.shared import slots_in
from semiprior.models.slots import SharedPerceptron
from semiprior.selection.cross_validation import CrossValidation, cross_fit
from semiprior.selection.evaluation import rare_states
from semiprior.selection.final import Selection, select
from semiprior.selection.likeness import check_several_values, unlikeness
from semiprior.selection.nested import JUDGE
from semiprior.selection.plan import FitBudget
from semiprior.selection.positives import Positives, positive_states
from semiprior.selection.prevalence import with_true_shares
from semiprior.selection.sources import without_labels
from semiprior.selection.temperature import tempered
from semiprior.training.run import Run
from semiprior.weak.informed import informed, pooled_hints

_SHARE_FOR_READING = 0.05


def prepared(data: Dataset, schema: Schema, run: Run) -> tuple[Dataset, list[str]]:
    """With its true shares, where they have to be found; and what the verdict should add."""
    data = replace(data, x=replace(data.x, device=run.processes.device))
    if data.design.sampling != "random" and data.rules.derived:
        raise SemipriorError(
            f"the sampling `{data.design.sampling}` does not work with derived columns, such as "
            f"`{data.rules.derived[0]}`. Leave those out of the rules."
        )
    notes = list(schema.row_summary.notes if schema.row_summary else ())
    if data.design.sampling == "positives":
        return data, notes
    check_several_values(data)
    if data.design.sampling == "by-class":
        data, caveats = with_true_shares(data, run)
        return data, notes + caveats
    caveats = unlikeness(data, schema.encoder)
    for caveat in caveats:
        warnings.warn(caveat[0].lower() + caveat[1:], stacklevel=5)
    return data, notes + caveats


@contextmanager
def with_every_row(data: Dataset, config: FitConfig, run: Run) -> Iterator[Dataset]:
    """With all its labelled rows on disk, if it holds only some and `auto` can use the rest."""
    can_stream = config.choice.method == "auto" and config.choice.output != "independent"
    if not data.stream or not can_stream or data.design.sampling != "random":
        yield replace(data, stream=None) if data.stream else data
        return
    run.progress.say(f"reading {data.stream.count:,} labelled rows")
    with ExitStack() as files:
        with run.progress.stage(_SHARE_FOR_READING):
            how = data.x.values, data.space, run.processes.count, run.seed, run.progress
            stream = files.enter_context(data.stream.spilled(*how))
        with run.progress.stage(1 - _SHARE_FOR_READING):
            yield replace(data, stream=stream)


def goal_for(data: Dataset, metric: str | None, costs: Costs | None) -> Goal:
    rare = rare_states(data)
    if data.design.sampling == "positives":
        rare |= {data.rules.names[at]: state for at, state in positive_states(data).items()}
    return Goal(metric or ("cost" if costs else "accuracy"), rare, costs)


def selected(
    data: Dataset, config: FitConfig, goal: Goal, run: Run, caveats: list[str]
) -> tuple[Selection, CrossValidation | None]:
    """Its verdict is in scores of which more is better, until `by_metric` turns it."""
    validation = None
    if data.design.sampling == "positives":
        selection = Positives()(data, config, goal.metric, run)
    else:
        plan = FitBudget().plan(data, config, run)
        if data.hints.are_on_rows and len(data.unlabelled):
            ahead = [lambda _: informed(data), lambda _: pooled_hints(without_labels(data))]
            plan = replace(plan, ahead=ahead)
        validation = cross_fit(plan, data, run)
        selection = select(validation, goal.metric, run)
        selection = tempered(selection, data) if plan.is_auto else selection
    caveats = [*selection.verdict.caveats, *caveats, *_of_origin(data, selection)]
    verdict = replace(selection.verdict, caveats=caveats)
    return selection._replace(verdict=verdict), validation


def _of_origin(data: Dataset, selection: Selection) -> list[str]:
    found, graded = [], selection.held_out and selection.held_out.graded
    if any(isinstance(each, SharedPerceptron) for each in selection.network.modules()):
        pairs = [f"`{slot.name}` for {' and '.join(slot.labels)}" for slot in slots_in(data)]
        found.append(f"One network reads the images in the order given: {some_of(pairs, 4)}.")
    if graded and (unseen := some_of([f"`{name}`" for name in graded.evaluation.unseen], 5)):
        found.append(
            f"Too few rows show {unseen}, so the score is that of the columns that follow from "
            "them. Other labels may explain those just as well, and `confidence` cannot tell. "
            f"Label {JUDGE.fewest_rows} rows wholly to check."
        )
    if data.design.times is not None and selection.verdict.estimate is not None:
        found.append("Each scored row was predicted from earlier rows alone.")
    if count := int((~data.design.are_fair(data.labelled)).sum()):
        found.append(
            f"The {count:,} rows that `suggest` chose teach the model, but are not scored. They "
            "lie away from the rows that are, so the estimate errs on the low side until more "
            "are labelled at random."
        )
    return found
