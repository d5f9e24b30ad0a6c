"""`suggest` beside random choice: which rows to label, and which labels are wrong.

python benchmarks/suggestions.py FOLDER_OF_TASKS
"""

import argparse
from pathlib import Path

import numpy as np
from tasks import SEEDS, from_folder, print_table, spread

import semiprior as sp
from semiprior.report.suggestions import worth_checking, worth_labelling

TASKS = {"digits": 50, "xray": 200}
CHECKED, SPOILT = 300, 30


def fitted(task, labels, seed):
    model = sp.SemiSupervisedClassifier(task.rules, random_state=seed)
    return model.fit(task.features(task.train), labels)


def labelling(task, count, seed):
    """The score at first, after as many labels again at random, and after those suggested."""
    labels, truth = task.few_labels(count, seed), task.train[task.rules.labels]
    model = fitted(task, labels, seed)
    chosen = worth_labelling(model, task.features(task.train).join(labels), count).positions
    labels.iloc[chosen] = truth.iloc[chosen]
    models = [model, *(fitted(task, y, seed) for y in (task.few_labels(2 * count, seed), labels))]
    return model, [100 * task.right(each.predict(task.test)).mean() for each in models]


def checking(task, model, seed):
    """Some rows get another valid label. How many of the first suggestions are those?"""
    random, labels = np.random.default_rng(seed), task.few_labels(CHECKED, seed)
    truth = task.train[task.rules.labels]
    spoilt = random.choice(np.flatnonzero(labels.notna().all(axis=1)), SPOILT, replace=False)
    for row in spoilt:
        others = np.flatnonzero((truth != truth.iloc[row]).any(axis=1))
        labels.iloc[row] = truth.iloc[random.choice(others)]
    found = worth_checking(model, task.features(task.train).join(labels), SPOILT).positions
    return 100 * np.isin(found, spoilt).sum() / SPOILT


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, rows = parser.parse_args().folder, []
    for name, count in TASKS.items():
        task, results = from_folder(folder / name), []
        for seed in SEEDS:
            model, scores = labelling(task, count, seed)
            results.append([*scores, checking(task, model, seed)])
        rows.append([f"{name} : {count}", *map(spread, zip(*results, strict=True))])
    header = ["At first", "Doubled at random", "Doubled as suggested", "Wrong labels found, %"]
    print_table(["Task : labels", *header], rows)
