"""How long the default `fit` takes, beside an earlier commit of this clone.

python benchmarks/waiting.py FOLDER_OF_TASKS [--commit 212b270] [--seeds 0 1]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from tasks import SEEDS, from_folder, print_table

import semiprior as sp

TASKS = {"xray": 500, "intents": 450}
CLONE = Path(__file__).parents[1]


def fit_once(folder, name, seed):
    """In a process of its own, with whichever semiprior that imports."""
    task = from_folder(folder / name)
    features, labels = task.features(task.train), task.few_labels(TASKS[name], seed)
    text = "text" if "text" in features else None
    model = sp.SemiSupervisedClassifier(task.rules, text=text, random_state=seed)
    start = time.perf_counter()
    model.fit(features, labels)
    seconds, task.test = time.perf_counter() - start, task.test[::3] if text else task.test
    print(seconds, 100 * task.right(model.predict(task.features(task.test))).mean())


def timed(source, cache, folder, name, seed):
    environment = os.environ | {"PYTHONPATH": str(source), "SEMIPRIOR_CACHE": str(cache)}
    line = [sys.executable, __file__, folder, "--fit", name, str(seed)]
    done = subprocess.run(line, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return [*map(float, done.stdout.split())]


def race(folder, commit, names, seeds, work):
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=CLONE, capture_output=True)
    subprocess.run(["tar", "-x", "-C", work], input=archive.stdout, check=True)
    sources, cache = [work / "src", CLONE / "src"], work / "cache"

    def row(name, title, seeds):
        found = []
        for seed, source in product(seeds, sources):
            shutil.rmtree(cache / "graphs", ignore_errors=True)
            found.append(timed(source, cache, folder, name, seed))
        times, scores = np.reshape(found, (len(seeds), len(sources), 2)).mean(0).T
        print(title, found, file=sys.stderr)
        return [f"{name} : {TASKS[name]}{title}", *(f"{each:.1f}" for each in (*times, *scores))]

    row("xray", "", seeds[:1])  # so that both have compiled their kernels
    rows = [row("xray", "", seeds)] if "xray" in names else []
    if "intents" in names:
        rows += [row("intents", ", with embedding", seeds[:1]), row("intents", ", embedded", seeds)]
    print_table(["Task : labels", f"{commit}, s", "Now, s", f"{commit}'s score", "Score"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commit", default="212b270")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=[*TASKS])
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit:
        fit_once(arguments.folder, arguments.fit[0], int(arguments.fit[1]))
    else:
        with tempfile.TemporaryDirectory() as work:
            race(arguments.folder, arguments.commit, arguments.tasks, arguments.seeds, Path(work))
