"""The command on large tables, and on two processes.

python benchmarks/scale.py FOLDER_OF_TASKS [--only rows|processes]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import SEEDS, from_folder, print_table, spread

import semiprior as sp
from semiprior.tables.writing import write_table

FEATURES, CLASSES, BATCH = 100, 10, 50_000
ONE = [sys.executable, "-m", "semiprior"]
TWO = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
TWO += ["--local-addr=127.0.0.1", "-m", "semiprior"]


def measured(*command):
    """Seconds, and the most GiB that the process held."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def blobs(rows, labelled_share, seed):
    centres = 0.35 * np.random.default_rng(0).normal(size=(CLASSES, FEATURES))
    random = np.random.default_rng(seed)
    for _ in range(rows // BATCH):
        classes = random.integers(CLASSES, size=BATCH)
        table = pd.DataFrame(centres[classes] + random.normal(size=(BATCH, FEATURES)))
        labels = pd.Series(classes, dtype="Int64").where(random.random(BATCH) < labelled_share)
        yield table.add_prefix("x").assign(y=labels)


def large_tables(work):
    table, model, results = work / "t.parquet", work / "m", []
    test = next(blobs(BATCH, 1, seed=2))
    for rows in (100_000, 1_000_000):
        write_table(blobs(rows, 0.01, seed=1), table)
        fit = measured(*ONE, "fit", table, "--labels", "y", "--out", model)
        predict = measured(*ONE, "predict", model, table, "--out", work / "p.parquet")
        score = 100 * sp.load(model).score(test, test[["y"]])
        figures = [text for s, gib in (fit, predict) for text in (f"{s:.0f}", f"{gib:.2f}")]
        results.append([f"{rows:,}", *figures, f"{score:.1f}"])
    print_table(["Rows", "`fit`, s", "GiB", "`predict`, s", "GiB", "Score"], results)


def processes(folder, work):
    task, results = from_folder(folder / "xray"), []
    table, model = work / "t.parquet", work / "m"
    for name, launch in [("One", ONE), ("Two", TWO)]:
        scores = []
        for seed in SEEDS:
            task.features(task.train).join(task.few_labels(500, seed)).to_parquet(table)
            options = ["--rules", folder / "xray" / "task.rules", "--method", "recipe"]
            measured(*launch, "fit", table, *options, "--seed", str(seed), "--out", model)
            scores.append(100 * sp.load(model).score(task.test, task.test[task.rules.labels]))
        results.append([name, *(f"{score:.1f}" for score in scores), spread(scores)])
    print_table(["Processes", *(f"Seed {seed}" for seed in SEEDS), "Mean"], results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["rows", "processes"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if arguments.only != "processes":
            large_tables(Path(work))
        if arguments.only != "rows":
            processes(arguments.folder, Path(work))
