"""The default method beside its peers, and its own estimates beside the test scores.

python benchmarks/accuracy.py FOLDER_OF_TASKS FOLDER_OF_MLBENCH_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import functools
import sys
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from few_labels import TASKS, TITLES, load, published, text_of
from runs import add_run_options, run_all
from tasks import SEEDS, print_table, spread

import semiprior as sp
from semiprior.decisions.calibration import Calibration

RECIPE_ALONE = [("digits", 50), ("xray", 200), ("intents", 450), ("satellite", 60)]
# The peers cannot read the classes' names, so this is the run to set beside them on `intents`.
NAMED, NAMELESS = ("intents", 450), ("intents, no names", 450)


def without_names(task):
    """The task with codes such as `c17` for its classes, which describe nothing."""
    labels = task.rules.labels
    codes = {
        label: {value: f"c{at}" for at, value in enumerate(sorted(task.train[label].unique()))}
        for label in labels
    }
    train, test = (
        table.assign(**{label: table[label].map(codes[label]) for label in labels})
        for table in (task.train, task.test)
    )
    return replace(task, rules=sp.Rules.from_labels(train[labels]), train=train, test=test)


def ours(folders, name, count, seed, method):
    split = without_names if (name, count) == NAMELESS else published
    task, labels = load(folders, name, count, seed, split)
    model = sp.SemiSupervisedClassifier(task.rules, method, text=text_of(task), random_state=seed)
    start = time.perf_counter()
    model.fit(task.features(task.train), labels)
    seconds = time.perf_counter() - start
    predictions = model.predictions(task.features(task.test))
    right = task.right(predictions.labels)
    print(name, count, seed, method, f"{right.mean():.3f} {seconds:.0f} s", file=sys.stderr)
    return {
        "score": 100 * right.mean(),
        "seconds": seconds,
        "confidence": 100 * predictions.confidence.mean(),
        "ece": Calibration.of(predictions.confidence, right).error,
        "verdict": model.verdict_,
    }


@functools.cache
def embedded(texts):
    return pd.DataFrame(sp.text_vectors(texts))


def best_of_peers(folders, name, count):
    """Each peer's scores under the setting that suits the test rows best, which flatters it."""
    warnings.simplefilter("ignore")
    scores, graphs = defaultdict(lambda: defaultdict(list)), {}
    for seed in SEEDS:
        task, labels = load(folders, name, count, seed)
        table, tests = pd.concat([task.train, task.test], ignore_index=True), len(task.test)
        truth = table.groupby(task.rules.labels, dropna=False).ngroup().to_numpy()
        classes = np.where(np.r_[labels.notna().all(axis=1), [False] * tests], truth, -1)
        features = embedded(tuple(table.text)) if "text" in table else task.features(table)
        for view, points in peers.views(features).items():
            runs = {"": peers.inductive(points, classes, tests)}
            for metric in ("euclidean", "cosine"):
                if (view, metric) not in graphs or "useless" in name:
                    graphs[view, metric] = peers.neighbours(points, metric)
                runs[metric] = peers.transductive(graphs[view, metric], classes, tests)
            for metric, run in runs.items():
                for peer, setting, predicted in run:
                    score = 100 * (predicted == truth[-tests:]).mean()
                    scores[peer][view, metric, setting].append(score)
    print(name, count, "peers", file=sys.stderr)
    return {peer: max(map(np.mean, settings.values())) for peer, settings in scores.items()}


def print_results(results, of_peers):
    def column(task, method, key):
        return [results[*task, seed, method][key] for seed in SEEDS]

    names = list(of_peers[TASKS[0]])
    rows = []
    for task, title in TITLES.items():
        scores = column(task, "auto", "score")
        lead = np.mean(scores) - max(of_peers[task].values())
        own = [
            spread(scores),
            f"{lead:+.1f}",
            f"{np.mean(column(task, 'supervised', 'score')):.1f}",
        ]
        rows.append([title, *own, *(f"{of_peers[task][name]:.1f}" for name in names)])
    print_table(["Task : labels", "`auto`", "Over the best peer", "`supervised`", *names], rows)

    scores = column(NAMELESS, "auto", "score")
    best = max(of_peers[NAMED].values())
    figures = [spread(scores), f"{best:.1f}", f"{np.mean(scores) - best:+.1f}"]
    header = ["Task : labels", "`auto`", "Best peer", "Over the best peer"]
    print_table(header, [["{} : {:,}".format(*NAMELESS), *figures]])

    rows, misses, within = [], [], []
    for task, title in TITLES.items():
        verdicts = column(task, "auto", "verdict")
        estimates = 100 * np.array([verdict.estimate for verdict in verdicts])
        errors = 100 * np.array([verdict.estimate_error for verdict in verdicts])
        misses += [estimates - column(task, "auto", "score")]
        within += [abs(misses[-1]) <= 2 * errors]
        overconfidence = np.subtract(*(column(task, "auto", k) for k in ("confidence", "score")))
        figures = [
            f"{estimates.mean():.1f} ± {errors.mean():.1f}",
            f"{misses[-1].mean():+.1f}",
            f"{100 * np.mean([verdict.difference or 0 for verdict in verdicts]):+.1f}",
            ", ".join(verdict.conclusion for verdict in verdicts),
            f"{overconfidence.mean():+.1f}",
            f"{np.mean(column(task, 'auto', 'ece')):.3f}",
            f"{max(column(task, 'auto', 'seconds')):.0f}",
        ]
        rows.append([title, *figures])
    header = ["Estimate", "Off by", "Estimated gain", "Verdicts"]
    header += ["Confidence off by", "Calibration error", "Seconds"]
    print_table(["Task : labels", *header], rows)

    mean = np.mean([column(task, "auto", "score") for task in TASKS])
    figures = [f"{mean:.2f}", f"{np.mean(misses):+.2f}", f"{np.sum(within)} of {np.size(within)}"]
    header = ["Mean score", "The estimate is off by", "Within two standard errors"]
    print_table(["", *header], [["All runs", *figures]])

    rows = [
        [f"`{method}`", *(spread(column(task, method, "score")) for task in RECIPE_ALONE)]
        for method in ("supervised", "recipe", "auto")
    ]
    print_table(["Method", *(TITLES[task] for task in RECIPE_ALONE)], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    add_run_options(parser)
    arguments = parser.parse_args()
    # Labels-only runs come first: they fill the cache of embeddings, which is not to be timed.
    runs = [(*t, seed, m) for m in ("supervised", "auto") for seed in SEEDS for t in TASKS]
    runs += [(*task, seed, "recipe") for task in RECIPE_ALONE for seed in SEEDS]
    runs += [(*NAMELESS, seed, "auto") for seed in SEEDS]
    results = run_all(ours, arguments.folders, runs, arguments)
    print_results(results, run_all(best_of_peers, arguments.folders, TASKS, arguments))


if __name__ == "__main__":
    import accuracy  # so that the processes and the kept runs know its functions by one name

    accuracy.main()
