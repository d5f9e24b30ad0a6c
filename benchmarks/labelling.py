"""The loop of `semiprior label`, with the true labels as its user, beside random labels.

python benchmarks/labelling.py FOLDER_OF_TASKS MLBENCH_DATA [--only NAME]... [--jobs 2] [--keep F]
"""

import argparse
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import few_labels
import numpy as np
import text_tasks
from runs import add_run_options, run_all
from tasks import SEEDS, Task, print_table

import semiprior as sp
from semiprior.data.source import Roles, TableSource
from semiprior.io.cells import text_of
from semiprior.labelling.setup import labelling_loop

TUNED, SET_ASIDE = ("digits", "satellite", "letter", "helpdesk"), ("shuttle", "news")
LABELS, PER_REFIT, MOST_ROWS = 150, 25, 3000


def load(folders, name):
    if name in text_tasks.TUNED:
        task = text_tasks.load(folders[0], name)
        return Task(sp.Rules.parse(task.rules_text), task.train, task.test)
    task = few_labels.load(folders, name, 0, 0)[0]
    rows = task.train.sample(frac=1, random_state=0)[:MOST_ROWS]
    return replace(task, train=rows.reset_index(drop=True))


def score(task, model):
    with warnings.catch_warnings(action="ignore"):
        return 100 * model.score(task.features(task.test), task.test[task.rules.labels])


def at_random(folders, name, seed):
    task = load(folders, name)
    model = sp.SemiSupervisedClassifier(task.rules, random_state=seed)
    return score(task, model.fit(task.features(task.train), task.few_labels(LABELS, seed)))


def by_the_loop(folders, name, seed):
    """The score, the excess of the page's estimate, and the longest wait for the next row."""
    task = load(folders, name)
    X, truth = task.features(task.train), task.train[task.rules.labels].map(text_of)
    rows = {"suggested": np.zeros(len(X), bool), "roles": Roles(labels=task.rules.labels)}
    source = TableSource(X, task.few_labels(0, seed), rules=task.rules, **rows)
    estimator, waits = sp.SemiSupervisedClassifier(task.rules, random_state=seed), []
    with tempfile.TemporaryDirectory() as folder:
        queue, trainer = labelling_loop(estimator, source, Path(folder) / "labels.csv")
        for count in range(LABELS):
            if count % PER_REFIT == 0:
                queue.status = trainer.refit(queue.file.table())
            row, start = queue.question().row, time.perf_counter()
            queue.answer(queue.pool.keys[row], truth.iloc[row].to_dict())
            queue.options({})
            waits.append(1000 * (time.perf_counter() - start))
        estimate = trainer.refit(queue.file.table()).verdict.estimate
        trainer.save(Path(folder) / "model", None)
        found = score(task, sp.load(Path(folder) / "model"))
    print(name, seed, f"{found:.1f}", file=sys.stderr)
    return found, 100 * estimate - found, max(waits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("--only", action="append", help="a task")
    add_run_options(parser)
    options = parser.parse_args()
    names = options.only or [*TUNED, *SET_ASIDE]
    runs, rows = [(name, seed) for name in names for seed in SEEDS], []
    peer, ours = (run_all(x, options.folders, runs, options) for x in (at_random, by_the_loop))
    for name in names:
        random = np.mean([peer[name, seed] for seed in SEEDS])
        chosen, excess, wait = np.transpose([ours[name, seed] for seed in SEEDS])
        figures = f"{random:.1f}", f"{chosen.mean():.1f}", f"{chosen.mean() - random:+.1f}"
        title = f"`{name}`" + ", set aside" * (name in SET_ASIDE)
        rows.append([title, *figures, f"{excess.mean():+.1f}", f"{wait.max():.0f}"])
    print_table(["Task", "Random", "The loop", "Lead", "Estimate off by", "Longest wait, ms"], rows)


if __name__ == "__main__":
    import labelling  # so that the processes and the kept runs know its functions by one name

    labelling.main()
