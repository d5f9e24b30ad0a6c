"""The check for wrong labels: how many planted errors it finds, and how many right ones it doubts.

python benchmarks/wrong_labels.py FOLDER_OF_TASKS MLBENCH_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
from labelling import load
from runs import add_run_options, run_all
from tasks import SEEDS, print_table

import semiprior as sp
from semiprior.report.suggestions import worth_checking

TASKS = ("digits", "satellite", "shuttle", "dna", "helpdesk", "letter")
CHECKED, SPOILT = 300, 30


def checked(folders, name, seed):
    """Some rows get another valid label. The percent of those that are doubted, and of the rest."""
    task, random = load(folders, name), np.random.default_rng(seed)
    X, labels = task.features(task.train), task.few_labels(CHECKED, seed)
    truth = task.train[task.rules.labels]
    spoilt = random.choice(np.flatnonzero(labels.notna().all(axis=1)), SPOILT, replace=False)
    for row in spoilt:
        others = np.flatnonzero((truth != labels.iloc[row]).any(axis=1))
        labels.iloc[row] = truth.iloc[random.choice(others)]
    # The check fits models of its own, and takes from this one only how to read the rows.
    model = sp.SemiSupervisedClassifier(task.rules, "supervised", steps=1).fit(X, labels)
    found = worth_checking(model, X.join(labels), CHECKED).positions
    hits = np.isin(found, spoilt).sum()
    return 100 * hits / SPOILT, 100 * (len(found) - hits) / (CHECKED - SPOILT)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    add_run_options(parser)
    options = parser.parse_args()
    runs = [(name, seed) for name in TASKS for seed in SEEDS]
    results = run_all(checked, options.folders, runs, options)
    means = {name: np.mean([results[name, seed] for seed in SEEDS], axis=0) for name in TASKS}
    rows = [[f"`{name}`", *map("{:.1f}".format, own)] for name, own in means.items()]
    print_table(["Task", "Wrong labels found, %", "Right ones doubted, %"], rows)


if __name__ == "__main__":
    import wrong_labels  # so that the processes and the kept runs know its functions by one name

    wrong_labels.main()
