"""Every method on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.errors import DataError, SemipriorError
from semiprior.learners.methods import METHODS, Choice
from semiprior.training import auto
from semiprior.training.candidates import candidates_for, network_candidate
from semiprior.training.fitting import method_in, prepared
from semiprior.training.folds import make_folds
from semiprior.training.loop import Run
from semiprior.training.rows import Rows
from semiprior.training.trials import try_out
from semiprior.training.verdict import are_right, scorable, standard_error
from semiprior.training.workshop import Plan


@dataclass(frozen=True)
class MethodScore:
    """A method's share of held-out rows with every label right, or the `problem` that it met.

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


def compare_methods(
    rows: Rows,
    units: Tensor | None,
    plan: Plan,
    choice: Choice,
    methods: Sequence[str] | None,
    run: Run,
) -> list[MethodScore]:
    """The best first. Each named method trains one network for each fold."""
    names = dict.fromkeys(["supervised", *(methods or ["auto", *METHODS])])
    choices = {name: replace(choice, method=name) for name in names}
    shop = prepared(rows, units, plan, choice, run)
    run.reseed("folds")
    shop, folds, _ = auto.affordable(shop, fixed_steps=plan.steps is not None)
    if not (folds := folds or make_folds(shop.rows)):
        raise DataError("too few labelled rows, or groups of them, can be held out. Label more.")
    rows, own = shop.rows, candidates_for(shop, output=choice.output, weight=choice.weight)
    candidates = {
        name: own if name == "auto" else [network_candidate(name, shop, method_in(shop, each))]
        for name, each in choices.items()
    }
    run.progress.retotal(len(folds) * sum(c.steps for some in candidates.values() for c in some))

    held_out = torch.cat([fold.held_out for fold in folds])
    held_out = held_out[auto.stackable(rows, len(held_out))]
    scored = scorable(rows, held_out)
    positions = held_out[scored]
    groups = positions if rows.groups is None else rows.groups[positions]
    scores, baseline = [], torch.empty(0)
    for name, some in candidates.items():
        try:
            trials = try_out(rows, some, folds, run)
        except SemipriorError as error:
            if name == "supervised":
                raise
            scores.append(MethodScore(name, problem=str(error)))
            continue
        if name == "auto":
            logits = auto.choose(rows, some, trials)[2].logits
        else:
            logits = trials.logits[name][auto.stackable(rows, len(trials.folds))]
        right = are_right(rows, positions, logits[scored]).double()
        baseline = right if name == "supervised" else baseline
        own_score = float(right.mean()), standard_error(right, groups)
        gain = float((right - baseline).mean()), standard_error(right - baseline, groups)
        scores.append(MethodScore(name, len(right), *own_score, *gain))
    return sorted(scores, key=lambda each: 1 if each.score is None else -each.score)
