"""The command on large tables, on two processes, and on Ray.

python benchmarks/scale.py FOLDER_OF_TASKS [--only rows|labels|processes|ray]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import chain, islice
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import psutil
from large_problems import BATCH, blobs, thresholds
from tasks import SEEDS, from_folder, print_table, spread

import semiprior as sp
from semiprior.io.writing import write_table

RAY_COPIES = 50
ONE = [sys.executable, "-m", "semiprior"]
TWO = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
TWO += ["--local-addr=127.0.0.1", "-m", "semiprior"]


def measured(*command, cache, threads=None, meanwhile=None):
    """Seconds, and the most GiB that the process held."""
    environment = os.environ | {"SEMIPRIOR_CACHE": tempfile.mkdtemp(dir=cache)}
    environment |= {"OMP_NUM_THREADS": str(threads)} if threads else {}
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    if meanwhile:
        meanwhile(child)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def write_folder(batches, folder, in_a_file=10):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number, first in enumerate(batches):
        write_table(chain([first], islice(batches, in_a_file - 1)), folder / f"{number}.parquet")
    return folder


def large_tables(_, work):
    test, model, results = next(blobs(BATCH, 1, seed=2)), work / "m", []
    for rows in (100_000, 1_000_000, 10_000_000):
        table = write_folder(blobs(rows, 0.01, seed=1), work / "t")
        seconds, gib = measured(*ONE, "fit", table, "--labels", "y", "--out", model, cache=work)
        score = 100 * sp.load(model).score(test, test[["y"]])
        results.append([f"{rows:,}", f"{seconds:.0f}", f"{gib:.2f}", f"{score:.1f}"])
    print_table(["Rows", "`fit`, s", "GiB", "Score"], results)


def best_of_lightgbm(train, test):
    """Its rounds are tuned on 30,000 more rows, and its leaves on the test rows."""
    (X, y), (tuning, truth) = ((each.drop(columns="y"), each.y) for each in (train, test[0]))
    found = []
    for leaves in (63, 255):
        start, stop = time.perf_counter(), [lightgbm.early_stopping(50, verbose=False)]
        peer = lightgbm.LGBMClassifier(num_leaves=leaves, n_estimators=2000, verbose=-1)
        peer.fit(X, y, eval_set=[(tuning[:30_000], truth[:30_000])], callbacks=stop)
        seconds = time.perf_counter() - start
        found.append((100 * peer.score(test[1].drop(columns="y"), test[1].y), seconds))
    return max(found)


def many_labels(_, work):
    table, model = write_folder(thresholds(2_000_000, seed=1), work / "t"), work / "m"
    seconds, gib = measured(*ONE, "fit", table, "--labels", "y", "--out", model, cache=work)
    tuning, test = next(thresholds(BATCH, seed=2)), pd.concat(thresholds(2 * BATCH, seed=3))
    fitted, train = sp.load(model), sp.read_table(table)
    print(fitted.verdict_, f"{gib:.2f} GiB", sep="\n")
    results = [["`fit`, all rows", f"{100 * fitted.score(test, test.y):.1f}", f"{seconds:.0f}"]]
    for name, rows in [("all rows", train), ("100,000 rows", train[:100_000])]:
        score, seconds = best_of_lightgbm(rows, (tuning, test))
        results.append([f"LightGBM, {name}", f"{score:.1f}", f"{seconds:.0f}"])
    print_table(["", "Score", "Seconds"], results)


def end_a_worker(command, after):
    """One that this command has started, and no other process."""
    time.sleep(after)
    own = psutil.Process(command.pid).children(recursive=True)
    next(each for each in own if "MapWorker" in " ".join(each.cmdline())).kill()


def on_ray(folder, work):
    """The default model of `xray`, on noisy copies of its rows. Every way must give the same."""
    task, model, random = from_folder(folder / "xray"), work / "m", np.random.default_rng(0)
    features = task.features(task.train)
    sp.SemiSupervisedClassifier(task.rules, random_state=0).fit(
        features, task.few_labels(500, 0)
    ).save(model)
    noisy = (features + 0.01 * random.normal(size=features.shape) for _ in range(RAY_COPIES))
    line = [*ONE, "predict", model, write_folder(noisy, work / "t", in_a_file=2), "--out"]
    times = {"One process": measured(*line, work / "0.parquet", cache=work, threads=1)[0]}
    ending = partial(end_a_worker, after=times["One process"] / 3)
    ways = [("One worker", 1, None), ("Two workers", 2, None), ("Two, one ended midway", 2, ending)]
    for name, count, meanwhile in ways:
        options = [work / "1.parquet", "--engine", "ray", "--workers", str(count)]
        times[name] = measured(*line, *options, cache=work, threads=1, meanwhile=meanwhile)[0]
        assert pd.read_parquet(work / "0.parquet").equals(pd.read_parquet(work / "1.parquet"))
    rows = [
        [name, f"{each:.0f}", f"{times['One worker'] / each:.2f}"] for name, each in times.items()
    ]
    print_table(["`predict`", "Seconds", "Times as fast as one worker"], rows)


def processes(folder, work):
    task, results = from_folder(folder / "xray"), []
    table, model = work / "t.parquet", work / "m"
    for name, launch in [("One", ONE), ("Two", TWO)]:
        scores = []
        for seed in SEEDS:
            task.features(task.train).join(task.few_labels(500, seed)).to_parquet(table)
            options = ["--rules", folder / "xray" / "task.rules", "--method", "recipe"]
            measured(
                *launch, "fit", table, *options, "--seed", str(seed), "--out", model, cache=work
            )
            scores.append(100 * sp.load(model).score(task.test, task.test[task.rules.labels]))
        results.append([name, *(f"{score:.1f}" for score in scores), spread(scores)])
    print_table(["Processes", *(f"Seed {seed}" for seed in SEEDS), "Mean"], results)


PARTS = {"rows": large_tables, "labels": many_labels}
PARTS |= {"processes": processes, "ray": on_ray}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    for part in [arguments.only] if arguments.only else PARTS:
        with tempfile.TemporaryDirectory() as work:
            PARTS[part](arguments.folder, Path(work))
