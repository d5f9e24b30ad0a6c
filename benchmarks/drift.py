"""False alarms, found shifts, and how uniform `unfamiliar` is on rows like those of training.

python benchmarks/drift.py DATA/tasks MLBENCH
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import kstest
from tasks import SEEDS, from_folder, print_table

import semiprior as sp

SIZES, SAMPLES = (100, 500, 2000), 20
# As many rows as are over 45 in `deposits`.
KEPT = 0.32


def cases(folder, mlbench):
    """Each task, a numeric column, and the value above which the shifted rows lie."""
    deposits = from_folder(folder / "deposits")
    yield "deposits", replace(deposits, train=deposits.train[:10_000]), "age", 45
    if mlbench:
        from other_tables import from_mlbench

        for name in ("shuttle", "satellite"):
            task = from_mlbench(mlbench, name)
            first = task.train.columns[0]
            yield name, task, first, task.train[first].quantile(1 - KEPT)


def measure(task, column, edge, seed):
    # The summary depends on neither the labels nor the learners, so a short fit serves.
    model = sp.SemiSupervisedClassifier(task.rules, "supervised", steps=50, random_state=seed)
    model.fit(task.features(task.train), task.few_labels(200, seed))
    test, random = task.features(task.test), np.random.RandomState(seed)

    def samples(rows, size):
        size = min(size, len(rows))
        return [model.drift(rows.sample(size, random_state=random)) for _ in range(SAMPLES)]

    def is_named(drift):
        return drift.columns[0].shifted and drift.columns[0].name == column

    high, unfamiliar = test[test[column] > edge], model.unfamiliar(test)
    return [
        "alarm" if model.drift(test).shifted else "quiet",
        *(str(sum(drift.shifted for drift in samples(test, size))) for size in SIZES),
        f"`{column}`" if is_named(model.drift(high)) else "missed",
        str(sum(map(is_named, samples(high, SIZES[0])))),
        f"{kstest(unfamiliar, 'uniform').statistic:.3f}",
        *(f"{100 * (unfamiliar > level).mean():.1f}" for level in (0.95, 0.99)),
    ]


def main(folder, mlbench=None):
    header = ["Task : seed", "All test rows", *(f"Alarms at {size:,}" for size in SIZES)]
    header += ["Named first", "Named at 100", "From uniform", "% over 0.95", "% over 0.99"]
    rows = (
        [f"{name} : {seed}", *measure(task, column, edge, seed)]
        for name, task, column, edge in cases(folder, mlbench)
        for seed in SEEDS
    )
    print_table(header, rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
