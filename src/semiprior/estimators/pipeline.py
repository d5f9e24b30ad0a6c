"""The one pipeline by which every task is fitted."""

from dataclasses import replace
from typing import Any

from semiprior.persist.checkpoint_file import CheckpointFile
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.nested import Outcome, evaluate
from semiprior.selection.verdict import Verdict
from semiprior.tasks.task import Task
from semiprior.training.run import Run


def fit(task: Task, run: Run, file: CheckpointFile, parameters: dict[str, Any]) -> Any:
    """The task's fitted model. `parameters` are the estimator's, by which a checkpoint knows it."""
    with run.started():
        run = replace(run, checkpoint=file.opened(task, parameters, run))
        with task.prepared(run) as task:
            plan = task.plan(run)
            validation, outcome = None, Outcome(Verdict("untested", reason=plan.reason))
            if plan.splits:
                validation = cross_fit(plan, task.data, run)
                run.progress.describe("weighing the learners")
                outcome = evaluate(task.candidates(plan, validation))
            selection = task.refit(plan, validation, outcome, run)
            return task.fitted(selection, plan, validation, run)
