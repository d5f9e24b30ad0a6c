"""`--coverage` and `--max-error` on test rows, with the sets' size beside MAPIE's.

python benchmarks/promises.py FOLDER_OF_TASKS MLBENCH_DATA MODELDATA_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.classification import SplitConformalClassifier
from rare_tasks import load, picked
from runs import add_run_options, run_all
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from tasks import SEEDS, from_folder, print_table

import semiprior as sp

COVERAGE, MAX_ERROR, LABELS = 0.95, 0.05, 1000
TASKS = [(name, LABELS) for name in ("deposits", "churn", "soil", "xray")]
TASKS += [("deposits", "150 of each")]


def tables(folders, name, way, seed):
    """The rules, the training rows and their few labels, and the test rows and theirs."""
    if name == "xray":
        task = from_folder(folders[0] / name)
        train, test = task.features(task.train), task.features(task.test)
        return task.rules, train, task.few_labels(way, seed), test, task.test[task.rules.labels]
    train, outcomes, test, truth = load(folders, name)
    return (
        None,
        train,
        pd.DataFrame({"y": picked(outcomes, way, seed)}),
        test,
        pd.DataFrame({"y": truth}),
    )


def of_sets(sets, truth):
    """The share of rows with every true value in its set, and a set's mean size."""
    holds = np.frompyfunc(lambda values, value: value in values, 2, 1)(sets.values, truth.values)
    return 100 * holds.astype(bool).all(axis=1).mean(), sets.map(len).values.mean()


def ours(folders, name, way, seed):
    rules, train, labels, test, truth = tables(folders, name, way, seed)
    sampling = "random" if way == LABELS else "by-class"
    model = sp.SemiSupervisedClassifier(rules, sampling=sampling, random_state=seed).fit(
        train, labels
    )
    answers = model.predict(test, max_error=MAX_ERROR)
    filled = answers.notna().all(axis=1).to_numpy()
    wrong = (answers[filled].values != truth[filled].values).any(axis=1).sum() / max(
        filled.sum(), 1
    )
    found = (
        *of_sets(model.predict_sets(test, coverage=COVERAGE), truth),
        100 * filled.mean(),
        100 * wrong,
    )
    print(name, way, seed, np.round(found, 2), file=sys.stderr)
    return found


def mapie(folders, name, way, seed):
    """Split conformal, with a third of the labels to calibrate; the model with the smaller sets."""
    warnings.simplefilter("ignore")
    _, train, labels, test, truth = tables(folders, name, way, seed)
    points = pd.get_dummies(pd.concat([train, test])).astype(float)
    points = ((points - points.mean()) / points.std()).fillna(0).to_numpy()
    known = np.random.default_rng(seed).permutation(np.flatnonzero(labels.notna().all(axis=1)))
    classes, combinations = pd.MultiIndex.from_frame(labels.iloc[known]).factorize()
    fits = np.arange(len(known)) % 3 > 0
    fits[np.unique(classes, return_index=True)[1]] = True  # it refuses a class that it never fitted
    found = []
    for model in (
        LogisticRegression(C=0.1, max_iter=500),
        RandomForestClassifier(300, random_state=seed),
    ):
        conformal = SplitConformalClassifier(model, COVERAGE, "lac", prefit=False)
        conformal.fit(points[known[fits]], classes[fits])
        conformal.conformalize(points[known[~fits]], classes[~fits])
        is_in = conformal.predict_set(points[len(train) :])[1][:, :, 0]
        values = combinations.to_frame().values
        found.append(of_sets(pd.DataFrame([list(map(set, values[row].T)) for row in is_in]), truth))
    return min(found, key=lambda each: each[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=3)
    add_run_options(parser)
    arguments = parser.parse_args()
    runs = [(*task, seed) for task in TASKS for seed in SEEDS]
    results, theirs = (run_all(each, arguments.folders, runs, arguments) for each in (ours, mapie))
    rows = []
    for task in TASKS:
        covered, size, filled, wrong = zip(*(results[*task, seed] for seed in SEEDS), strict=True)
        their_cover, their_size = np.mean([theirs[*task, seed] for seed in SEEDS], axis=0)
        each = [", ".join(f"{x:.1f}" for x in column) for column in (covered, filled, wrong)]
        sizes = [f"{np.mean(size):.2f}", f"{their_cover:.1f}", f"{their_size:.2f}"]
        rows.append([" : ".join(map(str, task)), each[0], *sizes, *each[1:]])
    header = ["Covered, %", "Size", "MAPIE covers, %", "Its size", "Filled, %", "Of those wrong, %"]
    print_table(["Table : labels", *header], rows)


if __name__ == "__main__":
    import promises  # so that the processes and the kept runs know its functions by one name

    promises.main()
