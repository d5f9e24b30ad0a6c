"""The default method beside its peers, and what each part of the recipe adds.

python benchmarks/accuracy.py FOLDER_OF_TASKS FOLDER_OF_MLBENCH_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import functools
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import other_tables
import pandas as pd
import peers
from runs import add_run_options, run_all
from tasks import SEEDS, from_folder, print_table, spread

import semiprior as sp

TASKS = [
    *[("digits", 50), ("xray", 200), ("xray", 500), ("intents", 450), ("animals", 1000)],
    *[("satellite", 60), ("letter", 1000), ("shuttle", 100), ("soybean", 100), ("dna", 300)],
    *[("satellite, useless rows", 300), ("letter, other classes", 500)],
]
ABLATED = [("digits", 50), ("xray", 200), ("intents", 450), ("satellite", 60)]
RECIPES = {
    "whole recipe": sp.Recipe(),
    "no smoothing": sp.Recipe(smoothing=0),
    "no sharpening": sp.Recipe(temperature=1),
    "no alignment": sp.Recipe(alignment=0),
}


def load(folders, name, count, seed):
    base, _, twist = name.partition(", ")
    if base in other_tables.FILES:
        task = other_tables.from_mlbench(folders[1], base)
    else:
        task = from_folder(folders[0] / base)
    if twist == "other classes":
        task = other_tables.with_other_classes(task)
    labels = task.few_labels(count, seed)
    return other_tables.with_useless_rows(task, labels) if twist == "useless rows" else task, labels


def calibration_error(confidence, right, bins=10):
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return np.abs(np.bincount(which, confidence - right)).sum() / len(right)


def ours(folders, name, count, seed, method):
    task, labels = load(folders, name, count, seed)
    features, text = task.features(task.train), "text" if "text" in task.train else None
    model = sp.SemiSupervisedClassifier(task.rules, RECIPES.get(method, method), text=text)
    start = time.perf_counter()
    model.set_params(random_state=seed).fit(features, labels)
    seconds = time.perf_counter() - start
    predictions = model.predictions(task.features(task.test))
    right = task.right(predictions.labels)
    print(name, count, seed, method, f"{right.mean():.3f} {seconds:.0f} s", file=sys.stderr)
    error = calibration_error(predictions.confidence, right)
    return {
        "score": 100 * right.mean(),
        "seconds": seconds,
        "ece": error,
        "verdict": model.verdict_,
    }


@functools.cache
def embedded(texts):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(sp.SemiSupervisedClassifier().text_model)
    return pd.DataFrame(model.encode(list(texts), batch_size=64))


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

    titles = {task: f"{task[0]} : {task[1]:,}" for task in TASKS}
    names = list(of_peers[TASKS[0]])
    rows = []
    for task, title in titles.items():
        scores = column(task, "auto", "score")
        lead = np.mean(scores) - max(of_peers[task].values())
        own = [
            spread(scores),
            f"{lead:+.1f}",
            f"{np.mean(column(task, 'supervised', 'score')):.1f}",
        ]
        rows.append([title, *own, *(f"{of_peers[task][name]:.1f}" for name in names)])
    print_table(["Task : labels", "`auto`", "Over the best peer", "`supervised`", *names], rows)

    rows = []
    for task, title in titles.items():
        verdicts = column(task, "auto", "verdict")
        figures = [
            f"{100 * np.mean([verdict.with_unlabelled for verdict in verdicts]):.1f}",
            f"{100 * np.mean([verdict.difference for verdict in verdicts]):+.1f}",
            ", ".join(verdict.conclusion for verdict in verdicts),
            f"{np.mean(column(task, 'auto', 'ece')):.3f}",
            f"{max(column(task, 'auto', 'seconds')):.0f}",
        ]
        rows.append([title, *figures])
    header = ["Estimated score", "Estimated gain", "Verdicts", "Calibration error", "Seconds"]
    print_table(["Task : labels", *header], rows)

    rows = [
        [method, *(spread(column(task, method, "score")) for task in ABLATED)]
        for method in ["supervised", *RECIPES]
    ]
    print_table(["Networks alone", *(titles[task] for task in ABLATED)], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    add_run_options(parser)
    arguments = parser.parse_args()
    # Labels-only runs come first: they fill the cache of embeddings, which is not to be timed.
    runs = [(*t, seed, m) for m in ("supervised", "auto") for seed in SEEDS for t in TASKS]
    runs += [(*task, seed, method) for task in ABLATED for seed in SEEDS for method in RECIPES]
    of_peers = run_all(best_of_peers, arguments.folders, TASKS, arguments)
    print_results(run_all(ours, arguments.folders, runs, arguments), of_peers)


if __name__ == "__main__":
    import accuracy  # so that the processes and the kept runs know its functions by one name

    accuracy.main()
