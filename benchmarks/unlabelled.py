"""What more unlabelled rows add, past the cap too: which airline flies a flight from New York.

python benchmarks/unlabelled.py FLIGHTS_CSV [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from runs import add_run_options, run_all
from tasks import SEEDS, Task, print_table, spread

import semiprior as sp
from semiprior.data.subsample import PoolLimits

LABELS, TEST_ROWS, AIRLINES = 200, 10_000, 12
COUNTS = (0, 4000, 15_000, 60_000, None)
FEATURES = ["dep_time", "arr_time", "air_time", "distance", "flight", "origin"]


def load(path):
    table = pd.read_csv(path)[[*FEATURES, "carrier"]]
    table = table[table.carrier.isin(table.carrier.value_counts().index[:AIRLINES])]
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    return Task(sp.Rules.from_labels(table[["carrier"]]), table[TEST_ROWS:], table[:TEST_ROWS])


def fitted(path, count, seed):
    task = load(path)
    labels, count = task.few_labels(LABELS, seed), len(task.train) if count is None else count
    rows = labels.carrier.notna() | (labels.carrier.isna().cumsum() <= count)
    model = sp.SemiSupervisedClassifier(task.rules, read_as={"flight": "number"}, random_state=seed)
    start = time.process_time()
    with patch("semiprior.data.read.LIMITS", PoolLimits(unlabelled=10**6, target_cells=10**8)):
        model.fit(task.features(task.train[rows]), labels[rows])
    seconds = time.process_time() - start
    score = 100 * task.right(model.predict(task.features(task.test))).mean()
    print(count, seed, f"{score:.1f} {seconds:.0f} s", model.verdict_.chosen, file=sys.stderr)
    return len(model.used_rows_) - LABELS, score, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flights", type=Path)
    add_run_options(parser)
    arguments = parser.parse_args()
    runs = [(count, seed) for seed in SEEDS for count in COUNTS]
    found, rows = run_all(fitted, arguments.flights, runs, arguments), []
    at_the_cap = [found[PoolLimits.unlabelled, seed][1] for seed in SEEDS]
    for count in COUNTS:
        used, scores, seconds = np.transpose([found[count, seed] for seed in SEEDS])
        figures = spread(scores), spread(scores - at_the_cap), f"{seconds.mean():.0f}"
        rows.append([f"{used.mean():,.0f}", *figures])
    print_table(["Distinct unlabelled rows", "Score", "Over the cap's", "Seconds"], rows)


if __name__ == "__main__":
    import unlabelled  # so that the processes and the kept runs know its functions by one name

    unlabelled.main()
