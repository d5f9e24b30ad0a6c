"""`compare`: every method, cross-validated on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.goals import WORDINGS
from semiprior.decisions.metrics import Metric
from semiprior.errors import DataError, SemipriorError
from semiprior.learners.defaults import FitConfig
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.designs import RandomSample
from semiprior.selection.ensembling import stacked_candidates
from semiprior.selection.evaluation import stacked_part
from semiprior.selection.label_shift import logit_adjustment
from semiprior.selection.nested import evaluate
from semiprior.selection.out_of_fold import VOTES, OutOfFold
from semiprior.selection.plan import TOO_FEW, steps_of
from semiprior.selection.splits import splits_of
from semiprior.selection.stacking import NORMAL_PRIORS, combined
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
    data: Dataset, config: FitConfig, methods: Sequence[str] | None, metric: Metric, run: Run
) -> list[MethodScore]:
    """The best first. Each named method trains one network for each fold."""
    design = data.design
    assert isinstance(design, RandomSample)
    names = dict.fromkeys(["supervised", *(methods or design.methods)])
    choices = {name: replace(config.choice, method=name) for name in names}
    training = design.training_set(data, run)
    planned = design.plan(training, config, run)
    if not (splits := planned.splits or splits_of(training, run)):
        raise DataError(f"{TOO_FEW}. Label more.")
    config = config.with_steps(steps) if (steps := steps_of(planned.learners)) else config
    held_out = torch.cat([split.held_out for split in splits])
    kept = stacked_part(training, len(held_out), planned.most_stacked)

    def logits_of(name: str) -> Tensor:
        if name not in design.methods:
            raise SemipriorError(f"the sampling `{design.name}` leaves it no unlabelled rows.")
        own = replace(config, choice=choices[name])
        learners = design.learners(training, own)
        plan = replace(planned, learners=learners, splits=splits, ahead=())
        with run.progress.stage(1 / len(names)):
            validation = cross_fit(plan, training, run, control=name == "auto")
        if name != "auto" and len(learners) == 1:
            return _of_one_learner(training, validation.given)[kept]
        found = evaluate(stacked_candidates(training, plan, validation, metric)).held_out
        assert found is not None
        return found.outputs

    logits, failed = {}, []
    for name in names:
        try:
            logits[name] = logits_of(name)
        except SemipriorError as error:
            if name == "supervised":
                raise
            failed.append(MethodScore(name, problem=str(error)))
    evaluation, scored = design.comparable(
        data, training, held_out[kept], [*logits.values()], metric
    )
    measured = {
        name: evaluation.score(evaluation.answers(each))
        for name, each in zip(logits, scored, strict=True)
    }
    rows, signed = (
        int(torch.isin(evaluation.rows.unique(), data.labelled).sum()),
        WORDINGS[metric.name].signed,
    )
    scores = []
    for name, score in sorted(measured.items(), key=lambda pair: -pair[1].value):
        gain = score - measured["supervised"]
        figures = signed(score.value), score.error, gain.value, gain.error
        scores.append(MethodScore(name, rows, *figures, metric=metric.name))
    return [*scores, *failed]


def _of_one_learner(data: Dataset, out_of_fold: OutOfFold) -> Tensor:
    """Its held-out logits, with the votes and the adjustment that `fit` would give it."""
    (name,) = out_of_fold.names
    votes = {VOTES: NORMAL_PRIORS[VOTES][0]} if data.hints.has_learnt_votes else {}
    logits = combined(out_of_fold, {name: 1.0} | votes)
    for number, fold in enumerate(out_of_fold.folds if data.design.is_case_control else []):
        known = fold.models[name], data, fold.split.training, fold.baseline.proportions
        logits[out_of_fold.numbers == number] += logit_adjustment(*known)
    return logits
