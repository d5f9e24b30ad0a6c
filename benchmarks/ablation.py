"""What each learner and each step is worth. No test row is read, so settings can be chosen by it.

python benchmarks/ablation.py FOLDER_OF_TASKS FOLDER_OF_MLBENCH_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from few_labels import TASKS, TITLES, load, set_aside, text_of
from runs import add_run_options, run_all
from tasks import print_table

import semiprior as sp
from semiprior.data.options import ReadOptions
from semiprior.data.read import read
from semiprior.evidence.hints import Hints
from semiprior.features.backbones import TEXT_MODEL
from semiprior.learners.defaults import FitConfig
from semiprior.learners.learner import fit_seeded
from semiprior.learners.perceptron import Decay, Jitter
from semiprior.selection.cross_validation import cross_fit, fit_all
from semiprior.selection.nested import mixed
from semiprior.selection.out_of_fold import BASE
from semiprior.selection.plan import FitBudget
from semiprior.selection.racing import Racing
from semiprior.selection.stacking import Stacking
from semiprior.tasks.fitted import FittedClassifier
from semiprior.training.run import Run

SEEDS = (10,)


def changed(part=None, **settings):
    """A change to a learner's settings, or to those of a part of it."""
    if part is None:
        return lambda learner: replace(learner, **settings)
    return lambda learner: replace(learner, **{part: replace(getattr(learner, part), **settings)})


STEPS = {
    ("recipe", "smoothing"): changed("recipe", smoothing=0),
    ("recipe", "sharpening"): changed("recipe", temperature=1),
    ("recipe", "alignment"): changed("recipe", alignment=0),
    ("recipe", "noise"): changed(jitter=Jitter(share=0)),
    ("recipe", "weight decay"): changed(decay=Decay(most=0)),
    ("recipe", "more decay for many columns"): changed(forgetting=(1, 1)),
    ("recipe", "the moving average"): changed("schedule", averaging=0),
    ("recipe", "the falling rate"): changed("schedule", cooling=0),
    ("kernel recipe", "later rounds"): changed(rounds=1),
    ("graph", "whitening"): changed(most_whitened=0),
    ("graph", "the recipe's rounds"): changed(rounds=0),
}


def without(out_of_fold, name):
    if name == BASE:
        return replace(
            out_of_fold, logits=out_of_fold.logits | {BASE: 0 * out_of_fold.logits[BASE]}
        )
    kept = [{k: v for k, v in fold.models.items() if k != name} for fold in out_of_fold.folds]
    folds = [replace(fold, models=own) for fold, own in zip(out_of_fold.folds, kept, strict=True)]
    return replace(out_of_fold, folds=folds)


def worths(folders, name, count, seed):
    """For each part, by how many points the score falls without it."""
    task, labels = load(folders, name, count, seed, set_aside)
    media = [("text", [text_of(task)], TEXT_MODEL)] if text_of(task) else []
    reading = ReadOptions(task.rules, media=media, words=False)
    data, schema = read(task.features(task.train), labels, reading)
    data = replace(data, hints=Hints())  # the names would stand in for most parts
    model, run = sp.SemiSupervisedClassifier(), Run(seed)

    def score(network):
        model.model_ = FittedClassifier(schema, network, sp.Verdict("untested"))
        return 100 * task.right(model.predict(task.features(task.test))).mean()

    def mix_score(weights):
        return score(mixed({k: [v] for k, v in models.items()}, weights, data.base_logits))

    plan = FitBudget(racing=Racing(after_folds=())).plan(data, FitConfig(), run)
    out_of_fold = cross_fit(plan, data, run, control=False).given
    models, stacking = fit_all(plan.learners, data, run), Stacking()
    whole, found = mix_score(stacking.weights(data, out_of_fold)), {}
    for part in [*models, BASE]:
        weights = stacking.weights(data, without(out_of_fold, part))
        found["auto", part] = whole - mix_score(weights | ({BASE: 0} if part == BASE else {}))
    found["auto", "fitted weights"] = whole - mix_score(dict.fromkeys(models, 1 / len(models)))
    every = Stacking(least_shares=(0, 0)).weights(data, out_of_fold)
    found["auto", "dropping small weights"] = whole - mix_score(every)

    learners = {learner.name: learner for learner in plan.learners}
    alone = {name: score(each) for name, each in models.items()}
    for (owner, step), change in STEPS.items():
        if owner in learners:
            lesser = fit_seeded(change(learners[owner]), data, run)
            found[owner, step] = alone[owner] - score(lesser)
    one_scale = replace(data, x=replace(data.x, scales=(torch.ones(data.x.values.shape[1]),)))
    lesser = fit_seeded(learners["recipe"], one_scale, run)
    found["recipe", "the choice of scale"] = alone["recipe"] - score(lesser)
    print(name, count, seed, file=sys.stderr)
    return found


def print_results(results):
    parts, rows = dict.fromkeys(part for found in results.values() for part in found), []
    for owner in dict.fromkeys(owner for owner, _ in parts):
        for part in (part for part in parts if part[0] == owner):
            by_task = {
                TITLES[task]: np.mean([results[*task, seed].get(part, 0) for seed in SEEDS])
                for task in TASKS
            }
            ends = (pick(by_task, key=by_task.get) for pick in (max, min))
            figures = (f"{by_task[title]:+.1f} ({title})" for title in ends)
            rows.append([f"`{owner}`", part[1], f"{np.mean([*by_task.values()]):+.2f}", *figures])
    print_table(["In", "Part", "Mean", "At best", "At worst"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    add_run_options(parser)
    arguments = parser.parse_args()
    runs = [(*task, seed) for seed in SEEDS for task in TASKS]
    print_results(run_all(worths, arguments.folders, runs, arguments))


if __name__ == "__main__":
    import ablation  # so that the processes and the kept runs know its functions by one name

    ablation.main()
