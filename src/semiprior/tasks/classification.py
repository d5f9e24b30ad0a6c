"""Classification: one label or several, under rules."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from semiprior.data.dataset import Dataset
from semiprior.data.schema import Schema
from semiprior.decisions.conformal import DecisionRule
from semiprior.decisions.costs import Costs
from semiprior.decisions.goals import Goal
from semiprior.drift.familiarity import Familiarity
from semiprior.errors import some_of
from semiprior.learners.defaults import FitConfig
from semiprior.learners.shared import slots_in
from semiprior.models.slots import SharedPerceptron
from semiprior.selection.cross_validation import CrossValidation
from semiprior.selection.designs import ByClass, RandomSample
from semiprior.selection.distillation import distilled
from semiprior.selection.ensembling import (
    even_ensemble,
    stacked_candidates,
    stacked_ensemble,
    winning_side,
)
from semiprior.selection.feedback import Feedback, feedback_on
from semiprior.selection.nested import FEWEST_SCORED, Candidates, Outcome, Selection
from semiprior.selection.plan import Plan
from semiprior.selection.positives import Positives
from semiprior.selection.sources import sources_of, voters_beside
from semiprior.selection.stress import reliance_of
from semiprior.selection.temperature import tempered_by_hints
from semiprior.selection.thresholds import untested_rule
from semiprior.tasks.counting import record_of
from semiprior.tasks.explaining import importances
from semiprior.tasks.fitted import FittedClassifier
from semiprior.tasks.monitoring import summarise
from semiprior.tasks.task import Task
from semiprior.training.run import Run
from semiprior.weak.informed import pooled_hints

DESIGNS = {kind.name: kind() for kind in (RandomSample, ByClass, Positives)}

_SHARE_FOR_READING = 0.05
_MOST_PREDICTED, _ALWAYS_PREDICTED, _EDGE_VISITS = 2000, 100, 20_000_000


@dataclass
class Classification(Task):
    """A stacked ensemble of classifiers, corrected for the sampling design.

    Attributes:
        whole: The dataset as it was read, of which the design makes `data`.
        X, ignored: The table, and its columns that are no features.
    """

    data: Dataset
    whole: Dataset
    schema: Schema
    X: Any
    ignored: list[str]
    config: FitConfig
    metric: str | None = None
    costs: Costs | None = None
    caveats: tuple[str, ...] = ()

    @property
    def texts(self) -> tuple[object, ...]:
        return self.data.rules.source.text, self.data.rules.source.attachments

    @property
    def is_not_read_as_written(self) -> bool:
        copies = self.schema.row_summary and self.schema.row_summary.copies
        encoder, form = self.schema.encoder, self.schema.form
        return self.data.groups is not None or any(
            [encoder.ids, copies, encoder.annotators, form.listed]
        )

    @property
    def design(self) -> RandomSample:
        assert isinstance(self.whole.design, RandomSample)
        return self.whole.design

    @property
    def goal(self) -> Goal:
        name = self.metric or ("cost" if self.costs else "accuracy")
        return Goal(name, self.design.rare_states(self.whole), self.costs)

    def corrected(self, run: Run) -> Self:
        """The task with the true class proportions, on the run's device."""
        data = replace(self.whole, x=replace(self.whole.x, device=run.processes.device))
        data, caveats = self.design.prepared(data, self.schema.encoder, run)
        return replace(self, data=data, whole=data, caveats=tuple(caveats))

    @contextmanager
    def prepared(self, run: Run) -> Iterator[Self]:
        task = self.corrected(run)
        with streaming(task.whole, self.config, run) as whole:
            yield replace(task, whole=whole, data=task.design.training_set(whole, run))

    def plan(self, run: Run) -> Plan:
        return self.design.plan(self.data, self.config, run)

    def candidates(self, plan: Plan, validation: CrossValidation) -> Candidates:
        return stacked_candidates(self.data, plan, validation, self.goal.metric)

    def refit(
        self, plan: Plan, validation: CrossValidation | None, outcome: Outcome, run: Run
    ) -> Selection:
        if validation:
            side = winning_side(self.data, plan, validation, outcome)
            selection = stacked_ensemble(self.data, plan, side, outcome, run)
            # Pseudo-negatives are no labels to judge a student by.
            if (wish := self.config.student) is not False and self.design.shows_negatives:
                selection = distilled(selection, self.data, side, run, is_asked=bool(wish))
        else:
            selection = even_ensemble(self.data, plan, run)
            selection = (
                tempered_by_hints(selection, self.data, plan, run) if plan.is_auto else selection
            )
        return self.design.calibrated(selection, self.whole, self.data, plan, self.goal.metric)

    def fitted(
        self, selection: Selection, plan: Plan, validation: CrossValidation | None, run: Run
    ) -> FittedClassifier:
        data, goal, encoder = self.whole, self.goal, self.schema.encoder
        rows = self.schema.row_summary
        assert rows is not None
        table = encoder.table(self.X).iloc[rows.used]
        verdict, reliance = reliance_of(selection, data, encoder, table, goal.metric, run)
        caveats = [*verdict.caveats, *rows.caveats(len(data.blank)), *self.caveats]
        caveats += _caveats(data, selection)
        if graded := selection.held_out and selection.held_out.graded:
            policy = graded.evaluation.policy(graded.outputs)
            rule = DecisionRule(goal, policy, self.design.guarantees(graded))
            verdict = replace(verdict, beside=voters_beside(data, graded))
        else:
            rule = untested_rule(selection, data, goal)
        rows = replace(rows, streamed=data.stream.count if data.stream else 0)
        unused = {*self.ignored, *encoder.ids}
        model = FittedClassifier(
            verdict=replace(verdict, caveats=caveats).by_metric(goal.name),
            held_out=selection.held_out,
            ignored=[name for name in table.columns if name in unused],
            schema=replace(self.schema, row_summary=rows),
            network=selection.model,
            confusions=_confusions(data),
            feedback=self._feedback(selection, plan, validation),
            decision_rule=rule,
            familiarity=Familiarity.of(data, self.schema) if self.config.network is None else None,
            reliance=reliance,
        )
        # Labels that were picked by class differ by design, and are weighted to match the rest.
        are_typical = len(data.blank) and data.design.is_random and not data.proportions_sample_size
        labelled = data.labelled[data.design.are_fair(data.labelled)] if are_typical else None
        most = min(max(_EDGE_VISITS // (1 + data.rules.edges), _ALWAYS_PREDICTED), _MOST_PREDICTED)
        summary = summarise(
            model, table, data.x.for_models, rows.distinct, data.groups, run.seed, most, labelled
        )
        found = importances(model, table, data.x.for_models, rows.distinct)
        return replace(
            model, summary=summary, record=record_of(model, data, table), importances=found
        )

    def _feedback(
        self, selection: Selection, plan: Plan, validation: CrossValidation | None
    ) -> Feedback | None:
        """Pseudo-negatives are no labels to check a hint by, so they give none."""
        data, rows = self.data, self.schema.row_summary
        if data is not self.whole or not data.hints or rows is None:
            return None
        sources = sources_of(data, plan, validation, selection.held_out)
        return feedback_on(data, torch.from_numpy(rows.used), sources)


@contextmanager
def streaming(data: Dataset, config: FitConfig, run: Run) -> Iterator[Dataset]:
    """With all its labelled rows on disk, if it holds only some and `auto` can use the rest."""
    can_stream = config.choice.method == "auto" and config.choice.output != "independent"
    if not data.stream or not can_stream or not data.design.is_random:
        yield replace(data, stream=None) if data.stream else data
        return
    run.progress.describe(f"reading {data.stream.count:,} labelled rows")
    with ExitStack() as files:
        with run.progress.stage(_SHARE_FOR_READING):
            how = data.x.values, data.space, run.processes.count, run.seed, run.progress
            stream = files.enter_context(data.stream.spilled(*how))
        with run.progress.stage(1 - _SHARE_FOR_READING):
            yield replace(data, stream=stream)


def _confusions(data: Dataset) -> dict[str, np.ndarray]:
    if not data.hints.judgements or data.hints.has_only_votes:
        return {}
    pairs = zip(data.hints.judgements, pooled_hints(data).confusions, strict=True)
    return {each.label: own.numpy() for each, own in pairs if not each.is_teacher}


def _caveats(data: Dataset, selection: Selection) -> Iterator[str]:
    if any(isinstance(each, SharedPerceptron) for each in selection.model.modules()):
        pairs = [f"`{slot.name}` for {' and '.join(slot.labels)}" for slot in slots_in(data)]
        yield f"One network reads the images in the order given: {some_of(pairs, 4)}."
    graded = selection.held_out and selection.held_out.graded
    if graded and (unseen := some_of([f"`{name}`" for name in graded.evaluation.unseen], 5)):
        yield (
            f"Too few rows show {unseen}, so the score is that of the columns that follow from "
            "them. Other labels may explain those just as well, and `confidence` cannot tell. "
            f"Label {FEWEST_SCORED} rows wholly to check."
        )
    if any(each.is_teacher for each in data.hints.judgements):
        yield "The teacher's answers are model-labelled. They teach, and are never scored as truth."
    if data.design.times is not None and graded:
        yield "Each scored row was predicted from earlier rows alone."
    if count := int((~data.design.are_fair(data.labelled)).sum()):
        yield (
            f"The {count:,} rows that `suggest` chose teach the model, but are not scored. They "
            "lie away from the rows that are, so the estimate may err on the low side."
        )
