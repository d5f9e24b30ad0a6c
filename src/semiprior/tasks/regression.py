"""Regression: one continuous target or several, under linear rules."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.regression import RegressionData, inputs_in
from semiprior.data.schema import RowSummary
from semiprior.features.encoder import Encoder
from semiprior.features.kinds import TableFeatures
from semiprior.learners.gaussian_process import GaussianProcess
from semiprior.learners.learner import Learner
from semiprior.learners.network import FEWEST_STEPS, default_steps
from semiprior.learners.regression import RegressionNetwork, Scaled
from semiprior.learners.regression_trees import BoostedRegression, RandomTrees
from semiprior.models.ensemble import Ensemble
from semiprior.rules import Rules
from semiprior.selection.blending import Mean, SquaredError, blend_weights, cross_blended, portfolio
from semiprior.selection.cross_validation import CrossValidation, fit_all
from semiprior.selection.nested import (
    FEWEST_SCORED,
    Candidates,
    Outcome,
    Selection,
    too_few_scored,
)
from semiprior.selection.out_of_fold import BASE, OutOfFold
from semiprior.selection.plan import SECONDS_FOR_OTHERS, TOO_FEW, TOO_SLOW, Plan, affordable
from semiprior.selection.splits import rows_held_out, splits_of
from semiprior.selection.verdict import Verdict
from semiprior.tasks.fitted_regressor import FittedRegressor, TargetForm
from semiprior.tasks.monitoring import summarise
from semiprior.tasks.regression_checks import outputs_for, with_intervals, with_stress_tests
from semiprior.tasks.regression_effects import importances
from semiprior.tasks.task import Task
from semiprior.training.run import Run

_MOST_BLENDED_TARGETS = 12  # each gets trees and a Gaussian process of its own
_MOST_PREDICTED = 2000
_FEWEST_STEPS, _ROWS_PER_STEP, _STEPS_IN_A_BLEND = 120, 8, (120, 1000)


@dataclass
class Regression(Task):
    """A blend of a Gaussian process, trees and a network with a prior over its outputs.

    Attributes:
        network: With 0 steps, it gets as many as suit the table.
        table: The cells of the dataset's rows.
        ignored: Its columns that the user has said are no features.
    """

    data: RegressionData
    network: RegressionNetwork
    encoder: Encoder
    form: TargetForm
    rules: Rules | None
    rows: RowSummary
    table: pd.DataFrame
    ignored: list[str]

    @property
    def texts(self) -> tuple[object, ...]:
        return (self.rules.source.text,) if self.rules else ()

    def plan(self, run: Run) -> Plan:
        data, learners = self.data, self._learners
        seconds = sum(each.cost(data) or 0 for each in learners)
        is_known = torch.from_numpy(~np.isnan(data.targets))
        splits = [each for each in splits_of(data, run) if is_known[each.training].any(0).all()]
        splits, reason = affordable(splits, 2 * seconds), ""
        if rows_held_out(splits) < FEWEST_SCORED:
            splits, reason = [], TOO_FEW
        elif self.network.template and 2 * seconds * len(splits) > SECONDS_FOR_OTHERS:
            splits, reason = [], TOO_SLOW
        is_parallel = self.network.template is None and self.network.augment is None
        return Plan(
            learners, splits, reason, is_parallel=is_parallel, predict=outputs_for, baseline=Mean
        )

    def candidates(self, plan: Plan, validation: CrossValidation) -> Candidates:
        given, control = validation.given, validation.control
        sides = (
            self._blended(given),
            self._blended(control) if control and self._uses_rows else None,
        )
        scored = self.data.design.are_fair(given.rows).nonzero()[:, 0]
        if len(scored) < FEWEST_SCORED:
            reason = too_few_scored(len(scored), "held-out rows with a label", has_suggested=True)
            return Candidates(given.rows, given.parts, sides[0], None, None, scored, reason)
        names = self.form.titles(self.rules)
        evaluation = SquaredError(self.data, given.rows[scored], given.outputs[BASE][scored], names)
        # A network alone is there for outputs that look real, which R² does not measure.
        fallback = math.inf if len(plan.learners) == 1 else 1.0
        return Candidates(given.rows, given.parts, *sides, evaluation, scored, fallback=fallback)

    def refit(
        self, plan: Plan, validation: CrossValidation | None, outcome: Outcome, run: Run
    ) -> Selection:
        weights = portfolio([each.name for each in plan.learners])
        if validation:
            side = validation.control if outcome.is_control else validation.given
            assert side is not None
            weights = blend_weights(self.data, side)
        rows = self.data.labelled_part if outcome.is_control or not self._uses_rows else self.data
        learners = [each for each in plan.learners if each.name in weights]
        last = replace(run, is_control=outcome.is_control)
        models: dict[str, Scaled] = fit_all(learners, rows, last, at_once=plan.is_parallel)
        members, shares = [models[name].module for name in weights], [*weights.values()]
        bias = torch.zeros(len(self.form.centre))
        network = Ensemble(members, torch.tensor(shares), torch.ones(()), bias)
        has_gaps = bool(np.isnan(rows.targets).any()) and self._uses_rows
        verdict = replace(
            self._with_both_sides(outcome.verdict, plan, validation),
            uses_unlabelled=has_gaps and not all(map(rows.labelled_part.made, models.values())),
            chosen={name: weight / (sum(shares) or 1) for name, weight in weights.items()},
            caveats=[
                *self.rows.caveats(len(self.data) - len(self.data.labelled)),
                *self._caveats(outcome),
            ],
            metric="r2",
        )
        return Selection(network, verdict, outcome.held_out)

    def fitted(
        self, selection: Selection, plan: Plan, validation: CrossValidation | None, run: Run
    ) -> FittedRegressor:
        data, table, unused = self.data, self.table, {*self.ignored, *self.encoder.ids}
        model = FittedRegressor(
            verdict=selection.verdict,
            held_out=selection.held_out,
            ignored=[name for name in table.columns if name in unused],
            encoder=self.encoder,
            network=selection.model,
            targets=self.form,
            rules=self.rules,
            rows=self.rows,
        )
        rows = table, data.x.for_models, self.rows.distinct
        model = replace(with_intervals(model, data, run), importances=importances(model, *rows))
        labelled = data.labelled[data.design.are_fair(data.labelled)]
        others = None if len(labelled) == len(data) else labelled
        summary = summarise(model, *rows, data.groups, run.seed, _MOST_PREDICTED, others)
        return replace(with_stress_tests(model, data, table, run), summary=summary)

    @property
    def _learners(self) -> list[Learner]:
        data, network = self.data, self.network
        is_plain = isinstance(data.x, TableFeatures) and not (network.augment or len(data.unpaired))
        if not is_plain or data.targets.shape[1] > _MOST_BLENDED_TARGETS:
            fewest = min(max(len(data), _FEWEST_STEPS), FEWEST_STEPS)
            steps = default_steps(len(data.labelled), fewest)
            return [replace(network, steps=network.steps or steps)]
        steps = int(np.clip(len(data.labelled) // _ROWS_PER_STEP, *_STEPS_IN_A_BLEND))
        network = replace(network, steps=network.steps or steps)
        every: list[Learner] = [GaussianProcess(), RandomTrees(), BoostedRegression(), network]
        return [each for each in every if each.cost(data) is not None]

    @property
    def _uses_rows(self) -> bool:
        return bool(self.network.weight)

    def _blended(self, out_of_fold: OutOfFold) -> Tensor:
        """As they would be predicted: within the rules."""
        rules, outputs = self.form.constraints(self.rules), cross_blended(self.data, out_of_fold)
        inputs = inputs_in(self.table.iloc[out_of_fold.rows.numpy()], self.encoder, rules.rules)
        unknown = np.full(outputs.shape, np.nan)
        return torch.from_numpy(rules.obeying(outputs.numpy(), inputs, unknown))

    def _with_both_sides(
        self, verdict: Verdict, plan: Plan, validation: CrossValidation | None
    ) -> Verdict:
        if validation is None or verdict.with_unlabelled is None:
            return verdict
        found = self.candidates(plan, validation)
        assert isinstance(found.evaluation, SquaredError) and found.control is not None
        sides = (found.evaluation.absolute(x[found.scored]) for x in (found.given, found.control))
        by_name = dict(zip(found.evaluation.names, zip(*sides, strict=True), strict=True))
        errors = [
            replace(each, with_unlabelled=-given.value, without_unlabelled=-control.value)
            for each in verdict.absolute_errors
            for given, control in [by_name[each.target]]
        ]
        return replace(verdict, absolute_errors=errors)

    def _caveats(self, outcome: Outcome) -> list[str]:
        design, found = self.data.design, []
        if design.times is not None and outcome.held_out:
            found.append("Each scored row was predicted from earlier rows alone.")
        if count := int((~design.are_fair(self.data.labelled)).sum()):
            found.append(f"The {count:,} rows that `suggest` chose teach, but are not scored.")
        return found
