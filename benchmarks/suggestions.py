"""`suggest` beside random choice: which rows to label, and which labels are wrong.

python benchmarks/suggestions.py FOLDER_OF_TASKS MLBENCH_DATA [--only NAME]... [--jobs 2] [--keep F]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from few_labels import TASKS, load, published, set_aside, text_of
from runs import add_run_options, run_all
from tasks import SEEDS, print_table

import semiprior as sp
from semiprior.report.suggestions import worth_checking

CHECKED, SPOILT = 300, 30


def labelling(folders, name, count, seed, split):
    """The score with so many random labels, and with as many again, chosen each way."""
    task, at_random = load(folders, name, 2 * count, seed, split)
    labels, features = load(folders, name, count, seed, split)[1], task.features(task.train)

    def fitted(y, **more):
        model = sp.SemiSupervisedClassifier(task.rules, text=text_of(task), random_state=seed)
        return model.fit(features, y, **more)

    first = fitted(labels)
    chosen = sp.suggest(first, features.join(labels), count)
    labels.iloc[chosen] = task.train[task.rules.labels].iloc[chosen]
    models = [first, fitted(at_random), fitted(labels, suggested=chosen)]
    scores = [100 * task.right(each.predict(task.test)).mean() for each in models]
    found = [
        *scores,
        100 * (models[2].verdict_.estimate or np.nan) - scores[2],
        *checking(task, first, seed),
    ]
    print(name, count, seed, np.round(found, 1), file=sys.stderr)
    return found


def checking(task, model, seed):
    """Some rows get another valid label. The percent of those that are doubted, and of the rest."""
    random, labels = np.random.default_rng(seed), task.few_labels(CHECKED, seed)
    truth = task.train[task.rules.labels].dropna()
    spoilt = random.choice(np.flatnonzero(labels.notna().all(axis=1)), SPOILT, replace=False)
    for row in spoilt:
        others = np.flatnonzero((truth != labels.iloc[row]).any(axis=1))
        labels.iloc[row] = truth.iloc[random.choice(others)]
    found = worth_checking(model, task.features(task.train).join(labels), CHECKED).positions
    hits = np.isin(found, spoilt).sum()
    return 100 * hits / SPOILT, 100 * (len(found) - hits) / (CHECKED - SPOILT)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("--only", action="append", help="a task, such as digits or xray:200")
    parser.add_argument("--set-aside", action="store_true", help="score on training rows, to tune")
    parser.add_argument("--half", action="store_true", help="start from half of the labels")
    add_run_options(parser)
    arguments = parser.parse_args()
    # The two tasks with a twist have rows that cannot be labelled.
    tasks = [task for task in TASKS if "," not in task[0]]
    tasks = [t for t in tasks if not arguments.only or {t[0], f"{t[0]}:{t[1]}"} & {*arguments.only}]
    tasks = [(name, count // 2 if arguments.half else count) for name, count in tasks]
    split = set_aside if arguments.set_aside else published
    runs = [(*task, seed, split) for task in tasks for seed in SEEDS]
    results, rows = run_all(labelling, arguments.folders, runs, arguments), []
    for task in tasks:
        first, random, chosen, off, found, alarms = np.mean(
            [results[*task, s, split] for s in SEEDS], axis=0
        )
        scores = [f"{each:.1f}" for each in (first, random, chosen)]
        rows.append(
            [
                f"{task[0]} : {task[1]:,}",
                *scores,
                f"{chosen - random:+.1f}",
                f"{off:+.1f}",
                f"{found:.0f}",
                f"{alarms:.1f}",
            ]
        )
    header = ["At first", "Doubled at random", "Doubled as suggested", "Lead", "Estimate off by"]
    print_table(["Task : labels", *header, "Wrong labels found, %", "Right ones doubted, %"], rows)


if __name__ == "__main__":
    import suggestions  # so that the processes and the kept runs know its functions by one name

    suggestions.main()
