"""How far the estimate is biased because learners are dropped by the first folds' labels.

python benchmarks/racing.py FOLDER_OF_MLBENCH_DATA [--jobs 2] [--keep FOLDER]

Each table is fitted twice, with racing always on and with it off. The bias is the difference
between the two fits' errors, each the estimate less the test score.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import other_tables
from runs import add_run_options, run_all
from tasks import from_arrays, print_table

import semiprior as sp

TABLES, SEEDS, LABELS, ROWS = ("noisy", "satellite", "letter"), range(20), 300, 1000


def task_of(mlbench, name, seed):
    if name != "noisy":
        task = other_tables.from_mlbench(mlbench, name)
        return replace(task, train=task.train.sample(ROWS, random_state=seed))
    random = np.random.default_rng(seed)
    points = random.normal(size=(ROWS + 5000, 8))
    scores = points[:, 0] + 1.5 * points[:, 1] * points[:, 2] + random.normal(size=len(points))
    return from_arrays(points, (scores > 0).astype(int), 5000)


def error_of(mlbench, name, seed, races):
    task = task_of(mlbench, name, seed)
    model = sp.SemiSupervisedClassifier(task.rules, random_state=seed)
    with patch("semiprior.selection.plan.RACING_SECONDS", 0 if races else math.inf):
        model.fit(task.features(task.train), task.few_labels(LABELS, seed))
    score = task.right(model.predict(task.features(task.test))).mean()
    return 100 * (model.verdict_.estimate - score)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlbench", type=Path)
    add_run_options(parser)
    arguments = parser.parse_args()
    runs = [(name, seed, races) for seed in SEEDS for name in TABLES for races in (True, False)]
    errors = run_all(error_of, arguments.mlbench, runs, arguments)
    biases = {t: [errors[t, s, True] - errors[t, s, False] for s in SEEDS] for t in TABLES}
    biases["all"] = np.concatenate([*biases.values()])
    rows = [
        [name, f"{np.mean(each):+.2f}", f"{np.std(each, ddof=1) / len(each) ** 0.5:.2f}"]
        for name, each in biases.items()
    ]
    print_table(["Table", "Bias, in points", "Its standard error"], rows)


if __name__ == "__main__":
    import racing  # so that the processes and the kept runs know its functions by one name

    racing.main()
