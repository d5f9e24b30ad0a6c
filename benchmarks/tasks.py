"""The benchmarks' tables, and the one way that labels are hidden."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import semiprior as sp

SEEDS = (0, 1, 2)


@dataclass
class Task:
    rules: sp.Rules
    train: pd.DataFrame
    test: pd.DataFrame

    def features(self, table):
        return table.drop(columns=self.rules.labels)

    def few_labels(self, count, seed):
        """The training labels, all but `count` rows of them blanked."""
        labels = self.train[self.rules.labels].astype(object)
        labels.iloc[np.random.RandomState(seed).permutation(len(labels))[count:]] = None
        return labels

    def right(self, predicted):
        """For each test row, whether every label is right."""
        return (np.asarray(predicted) == self.test[self.rules.labels].to_numpy()).all(axis=1)


def from_folder(folder: Path, without=None):
    """A folder with task.rules, train.parquet and test.parquet. Rules naming `without` go."""
    lines = (folder / "task.rules").read_text().splitlines()
    kept = [line for line in lines if not (without and without in line)]
    tables = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    return Task(sp.Rules.parse("\n".join(kept), base=folder), *tables)


def from_arrays(features, classes, test_rows):
    """One label; the last `test_rows` rows are the test set."""
    table = pd.DataFrame(features).add_prefix("x").assign(y=classes)
    rules = sp.Rules.from_labels(table[["y"]])
    return Task(rules, table[:-test_rows], table[-test_rows:])


def mnist_arrays(folder: Path):
    with np.load(folder / "mnist" / "mnist.npz") as file:
        return [file[name] for name in ("x_train", "y_train", "x_test", "y_test")]


def spread(scores):
    return f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}"


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
