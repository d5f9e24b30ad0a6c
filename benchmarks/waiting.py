"""How long the default `fit` takes, beside an earlier commit of this clone.

python benchmarks/waiting.py FOLDER_OF_TASKS [--commit cd11702] [--seeds 0 1]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tasks import SEEDS, from_folder, print_table

import semiprior as sp

TASKS = {"xray": 500, "intents": 450}
CLONE = Path(__file__).parents[1]


def fit_once(folder, name, seed):
    """In a process of its own, with whichever semiprior that imports. Seed −1 only embeds."""
    task = from_folder(folder / name)
    features, labels = task.features(task.train), task.few_labels(TASKS[name], abs(seed))
    text = "text" if "text" in features else None
    model = sp.SemiSupervisedClassifier(task.rules, text=text, random_state=seed)
    if seed < 0:
        model.set_params(method="supervised", steps=1, random_state=0).fit(features, labels)
        return
    start = time.perf_counter()
    model.fit(features, labels)
    seconds = time.perf_counter() - start
    print(seconds, 100 * task.right(model.predict(task.features(task.test))).mean())


def timed(source, cache, folder, name, seed):
    environment = os.environ | {"PYTHONPATH": str(source), "SEMIPRIOR_CACHE": str(cache)}
    line = [sys.executable, __file__, folder, "--fit", name, str(seed)]
    done = subprocess.run(line, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return [*map(float, done.stdout.split())]


def race(folder, commit, seeds, work):
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=CLONE, capture_output=True)
    subprocess.run(["tar", "-x", "-C", work], input=archive.stdout, check=True)
    cache, rows = Path(os.environ.get("SEMIPRIOR_CACHE") or work / "cache"), []
    for name, count in TASKS.items():
        if name == "intents":  # embedding is not timed, and the commits' caches differ a little
            for source in (work / "src", CLONE / "src"):
                timed(source, cache, folder, name, -1)
        found = []
        for seed in seeds:
            shutil.rmtree(cache / "graphs", ignore_errors=True)
            sources = [work / "src", CLONE / "src", CLONE / "src"]
            found.append([timed(source, cache, folder, name, seed) for source in sources])
        (theirs, their_score), (ours, score), (again, _) = np.mean(found, axis=0)
        times = [f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}", f"{again:.1f}"]
        rows.append([f"{name} : {count}", *times, f"{their_score:.1f}", f"{score:.1f}"])
    header = [f"{commit}, s", "Now, s", "Times faster", "Again, s", f"{commit}'s score", "Score"]
    print_table(["Task : labels", *header], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commit", default="cd11702")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit:
        fit_once(arguments.folder, arguments.fit[0], int(arguments.fit[1]))
    else:
        with tempfile.TemporaryDirectory() as work:
            race(arguments.folder, arguments.commit, arguments.seeds, Path(work))
