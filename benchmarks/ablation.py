"""What each learner and each step is worth. No test row is read, so settings can be chosen by it.

python benchmarks/ablation.py FOLDER_OF_TASKS FOLDER_OF_MLBENCH_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from few_labels import TASKS, TITLES, load, set_aside, text_of
from runs import add_run_options, run_all
from tasks import print_table

from semiprior.data.options import ReadOptions
from semiprior.data.read import TableReader
from semiprior.data.source import TableSource
from semiprior.evidence.hints import Hints
from semiprior.features.embeddings import Embedder
from semiprior.features.text_models import AUTO
from semiprior.learners.defaults import FitConfig
from semiprior.learners.learner import fit_seeded
from semiprior.selection.cross_validation import cross_fit, fit_all
from semiprior.selection.out_of_fold import BASE
from semiprior.selection.plan import plan_for
from semiprior.selection.stacking import likeliest_weights, stacked_weights
from semiprior.training.loop import outputs_of
from semiprior.training.run import Run

SEEDS = (10, 11, 12)
SEMI_SUPERVISED = ("recipe", "graph")


def changed(part, **settings):
    """A change to the settings of a part of a learner."""
    return lambda learner: replace(learner, **{part: replace(getattr(learner, part), **settings)})


# Each step is left out by a change to its learner, or to a name in that learner's module.
STEPS = {
    ("recipe", "smoothing"): changed("recipe", smoothing=0),
    ("recipe", "sharpening"): changed("recipe", temperature=1),
    ("recipe", "alignment"): changed("recipe", alignment=0),
    ("recipe", "noise"): lambda learner: replace(learner, augment=torch.nn.Identity()),
    ("recipe", "weight decay"): {"weight_decay": lambda labelled: 0.0},
    ("recipe", "more decay for many columns"): {"_MOST_DECAY_FACTOR": 1},
    ("recipe", "the moving average"): changed("schedule", averaging=0),
    ("graph", "whitening"): {"_MOST_WHITENED": 0},
    ("graph", "the recipe's rounds"): {"_ROUNDS": 0},
}


def fit_without(step, learner, data, run):
    if callable(step):
        return fit_seeded(step(learner), data, run)
    with patch.multiple(type(learner).__module__, **step):
        return fit_seeded(learner, data, run)


def without(out_of_fold, *names):
    if BASE in names:
        outputs = out_of_fold.outputs | {BASE: 0 * out_of_fold.outputs[BASE]}
        return replace(out_of_fold, outputs=outputs)
    kept = [name for name in out_of_fold.names if name not in names]
    return replace(out_of_fold, folds=[fold.of_learners(kept) for fold in out_of_fold.folds])


def worths(folders, name, count, seed):
    """For each part, by how many points the score falls without it."""
    task, labels = load(folders, name, count, seed, set_aside)
    media = [("text", [text_of(task)], AUTO)] if text_of(task) else []
    reading = ReadOptions(task.rules, media=media, words=False)
    data, schema = TableReader(TableSource(task.features(task.train), labels), reading).read()
    data = replace(data, hints=Hints())  # the names would stand in for most parts
    features = schema.encoder.encode(task.features(task.test), None, Embedder())
    truth = torch.as_tensor(task.rules.encode(task.test[task.rules.labels]))

    def score(logits):
        return 100 * float((data.space.posterior(logits).mode == truth).all(1).float().mean())

    # Each learner is fitted once for each fold and once to all rows. Only the stacking is repeated.
    run = Run(seed)
    plan = replace(plan_for(data, FitConfig(), run), racing_seconds=math.inf)
    out_of_fold = cross_fit(plan, data, run, control=False).given
    models = fit_all(plan.learners, data, run)
    logits = {name: outputs_of(each, features) for name, each in models.items()}
    logits[BASE] = data.base_logits

    def mix_score(weights):
        return score(sum(weight * logits[name] for name, weight in weights.items()))

    whole, found = mix_score(stacked_weights(data, out_of_fold)), {}
    for part in logits:
        weights = stacked_weights(data, without(out_of_fold, part))
        found["auto", part] = whole - mix_score(weights | {part: 0})
    found["auto", "fitted weights"] = whole - mix_score(dict.fromkeys(models, 1 / len(models)))
    every = likeliest_weights(data, out_of_fold, out_of_fold.names)
    found["auto", "dropping small weights"] = whole - mix_score(every)

    # The verdict's control, and a table with no unlabelled rows, have only these learners.
    control = without(out_of_fold, *SEMI_SUPERVISED)
    whole = mix_score(stacked_weights(data, control))
    for part in control.names:
        lesser = stacked_weights(data, without(control, part))
        found["labels alone", part] = whole - mix_score(lesser)

    learners = {learner.name: learner for learner in plan.learners}
    for (owner, title), step in STEPS.items():
        if owner in learners:
            lesser = fit_without(step, learners[owner], data, run)
            found[owner, title] = score(logits[owner]) - score(outputs_of(lesser, features))
    one_scale = replace(data, x=replace(data.x, scales=(torch.ones(data.x.values.shape[1]),)))
    for owner in ("recipe", "graph"):
        lesser = outputs_of(fit_seeded(learners[owner], one_scale, run), features)
        found[owner, "the choice of scale"] = score(logits[owner]) - score(lesser)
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
            rows.append([*part, f"{np.mean([*by_task.values()]):+.2f}", *figures])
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
