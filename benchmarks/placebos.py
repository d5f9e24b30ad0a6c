"""Whether the verdict can be fooled: by rows that cannot help, partly labelled ones, or traps.

python benchmarks/placebos.py FOLDER_OF_MLBENCH_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import other_tables
import pandas as pd
from runs import add_run_options, run_all
from sklearn.datasets import load_digits
from tasks import SEEDS, Task, from_arrays, print_table, spread
from traps import TRAPS, trap

import semiprior as sp

PLACEBO_SEEDS, TRAP_SEEDS = range(20), range(10)


def spirals(rows, seed):
    """Two interleaved arms, with 2,000 more rows for the test."""
    random, rows = np.random.default_rng(seed), rows + 2000
    classes, turn = np.arange(rows) % 2, 2 + 22 * random.random(rows) ** 0.5
    angle = turn + np.pi * classes
    points = turn[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return from_arrays(points + random.normal(0, 0.3, (rows, 2)), classes, 2000)


def digit_facts(names, seed):
    """Digits with facts about them, and no rules that tie those together."""
    images, digit = load_digits(return_X_y=True)
    facts = {"even": digit % 2 == 0, "small": digit < 5, "round": np.isin(digit, [0, 6, 8, 9])}
    labels = pd.DataFrame({"digit": digit, **facts})[names].astype(int)
    table = labels.join(pd.DataFrame(images).add_prefix("pixel"))
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))]
    return Task(sp.Rules.from_labels(labels), table[500:], table[:500])


def with_even_alone(task, whole, partly):
    labels = task.train[task.rules.labels].astype(object)
    shown = np.arange(len(labels))[:, None] < whole + partly * (labels.columns == "even")
    return labels.where(shown)


def case(mlbench, name, seed):
    """The task, and its training labels with some hidden."""
    if name == "one blank row":
        task = spirals(401, seed)
        return task, task.train[["y"]].astype(object).iloc[:400].reindex(task.train.index)
    if name == "no blank row":
        task = spirals(401, seed)
        task.train = task.train[:400]
        return task, task.train[["y"]]
    if name == "shuffled rows":
        task = other_tables.from_mlbench(mlbench, "satellite")
        labels = task.few_labels(100, seed)
        return other_tables.with_useless_rows(task, labels, seed), labels
    if name == "four labels":
        task = digit_facts(["digit", "even", "small", "round"], seed)
        return task, with_even_alone(task, 50, 150)
    task = digit_facts(["digit", "even"], seed)
    return task, with_even_alone(task, int(name.removesuffix(" whole rows")), 300)


def fit(mlbench, name, seed, method="auto"):
    task, labels = case(mlbench, name, seed)
    model = sp.SemiSupervisedClassifier(task.rules, method, random_state=seed)
    model.fit(task.features(task.train), labels)
    return 100 * task.right(model.predict(task.features(task.test))).mean(), model.verdict_


def fit_trap(_, name, seed):
    """The test score, or None if the user is stopped; and the verdict."""
    warnings.simplefilter("ignore")
    train, test = trap(name, seed)
    model = sp.SemiSupervisedClassifier(random_state=seed).fit(train.drop(columns="y"), train.y)
    try:
        return 100 * model.score(test.drop(columns="y"), test.y), model.verdict_
    except sp.DataError:
        return None, model.verdict_


def print_traps(results):
    rows = []
    for name in TRAPS:
        runs = [results[name, seed] for seed in TRAP_SEEDS]
        scored = [(score, verdict) for score, verdict in runs if score is not None]
        within = sum(abs(100 * v.estimate - score) <= 200 * v.estimate_error for score, v in scored)
        scores = spread([score for score, _ in scored]) if scored else ""
        estimates = spread([100 * verdict.estimate for _, verdict in runs])
        rows.append([name, scores, estimates, str(within), str(len(runs) - len(scored))])
    print_table(["Case", "Test score", "Estimate", "Within two standard errors", "Stopped"], rows)


def matrix(verdicts):
    counts = Counter(verdict.conclusion for verdict in verdicts)
    return ", ".join(f"{count} {conclusion}" for conclusion, count in counts.most_common())


def print_results(results):
    def column(name, *method):
        found = [value for run, value in results.items() if (run[0], *run[2:]) == (name, *method)]
        scores, verdicts = zip(*found, strict=True)
        return np.array(scores), verdicts

    rows = []
    for name in (
        "no blank row",
        "one blank row",
        "shuffled rows",
        "19 whole rows",
        "60 whole rows",
    ):
        scores, verdicts = column(name)
        estimates = [100 * each.estimate for each in verdicts if each.estimate is not None]
        rows.append(
            [name, spread(scores), spread(estimates) if estimates else "", matrix(verdicts)]
        )
    print_table(["Case", "Test score", "Estimate", "Verdicts"], rows)
    moves = column("one blank row")[0] - column("no blank row")[0]
    figures = [f"{each:.2f}" for each in (moves.mean(), abs(moves).mean(), abs(moves).max())]
    print_table(["", "Mean", "Without the sign", "Largest"], [["The blank row moves", *figures]])
    scores = [spread(column("four labels", method)[0]) for method in ("supervised", "recipe")]
    print_table(["Case", "`supervised`", "`recipe`"], [["four labels", *scores]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlbench", type=Path)
    add_run_options(parser)
    arguments = parser.parse_args()
    placebos = ("no blank row", "one blank row", "shuffled rows")
    runs = [(name, seed) for name in placebos for seed in PLACEBO_SEEDS]
    runs += [(f"{count} whole rows", seed) for count in (19, 60) for seed in SEEDS]
    runs += [("four labels", seed, method) for seed in SEEDS for method in ("supervised", "recipe")]
    print_results(run_all(fit, arguments.mlbench, runs, arguments))
    traps = [(name, seed) for name in TRAPS for seed in TRAP_SEEDS]
    print_traps(run_all(fit_trap, None, traps, arguments))


if __name__ == "__main__":
    import placebos  # so that the processes and the kept runs know its functions by one name

    placebos.main()
