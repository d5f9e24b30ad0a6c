"""Every method on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.goals import WORDINGS
from semiprior.decisions.metrics import Metric
from semiprior.errors import DataError, SemipriorError
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.learners.methods import METHODS
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.evaluation import scorable
from semiprior.selection.nested import JUDGE, NestedEvaluation
from semiprior.selection.out_of_fold import VOTES
from semiprior.selection.plan import TOO_FEW, steps_of
from semiprior.selection.stacking import combined
from semiprior.training.run import Run


@dataclass(frozen=True)
class MethodScore:
    """A method's score on held-out rows by the `metric`, or the `problem` that it met.

    Attributes:
        gain, gain_error: Its lead over `supervised`, and that lead's standard error.
    """

    method: str
    rows: int = 0
    score: float | None = None
    standard_error: float | None = None
    gain: float | None = None
    gain_error: float | None = None
    problem: str = ""
    metric: str = "accuracy"


def compare_methods(
    data: Dataset,
    config: FitConfig,
    methods: Sequence[str] | None,
    metric: Metric,
    run: Run,
    judge: NestedEvaluation = JUDGE,
) -> list[MethodScore]:
    """The best first. Each named method trains one network for each fold."""
    names = dict.fromkeys(["supervised", *(methods or ["auto", *METHODS])])
    choices = {name: replace(config.choice, method=name) for name in names}
    planned = judge.budget.plan(data, config, run)
    if not (splits := planned.splits or judge.budget.folds.splits(data, run)):
        raise DataError(f"{TOO_FEW}. Label more.")
    config = config.with_steps(steps_of(planned.learners))

    held_out = torch.cat([split.held_out for split in splits])
    kept = judge.budget.stacked(data, len(held_out))
    # Partly labelled rows flatter every method alike, so they can still rank them.
    is_whole = scorable(data, held_out[kept], judge.fewest_rows)
    counts = is_whole | (is_whole.sum() < judge.fewest_rows)
    scored = judge.budget.scored(data, counts.nonzero()[:, 0])
    evaluation = judge.evaluation(data, metric, held_out[kept][scored])

    def logits_of(name: str) -> Tensor:
        learners = default_learners(data, replace(config, choice=choices[name]))
        plan = replace(planned, learners=learners, splits=splits)
        with run.progress.stage(1 / len(names)):
            validation = cross_fit(plan, data, run, control=name == "auto")
        assert validation.given is not None
        if name == "auto":
            return judge(validation, metric).held_out.logits
        weights = {name: 1.0} | (
            {VOTES: judge.stacking.votes[0]} if data.hints.has_learnt_votes else {}
        )
        logits = combined(validation.given, weights)
        for number, fold in enumerate(
            validation.given.folds if data.design.sampling != "random" else []
        ):
            model, rows = fold.models[name], fold.split.training
            logits[validation.given.numbers == number] += judge.correction.shift(
                model, data, rows, fold.proportions
            )
        return logits[kept]

    measured, failed = {}, []
    for name in names:
        try:
            measured[name] = evaluation.score(evaluation.answers(logits_of(name)[scored]))
        except SemipriorError as error:
            if name == "supervised":
                raise
            failed.append(MethodScore(name, problem=str(error)))
    scores, signed = [], WORDINGS[metric.name].signed
    for name, score in sorted(measured.items(), key=lambda pair: -pair[1].value):
        gain = score - measured["supervised"]
        scores.append(
            MethodScore(
                name,
                len(scored),
                signed(score.value),
                score.error,
                gain.value,
                gain.error,
                metric=metric.name,
            )
        )
    return [*scores, *failed]
