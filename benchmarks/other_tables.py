"""Tables of other kinds, from the R package mlbench (Leisch and Dimitriadou; UCI data)."""

import warnings
from dataclasses import replace

import numpy as np
import rdata
from tasks import Task

import semiprior as sp

FILES = {
    "satellite": ("Satellite", "classes"),
    "letter": ("LetterRecognition", "lettr"),
    "shuttle": ("Shuttle", "Class"),
    "soybean": ("Soybean", "Class"),
    "dna": ("DNA", "Class"),
}


def from_mlbench(folder, name):
    """At most 10,000 rows, of which the last 30% are the test set."""
    file, label = FILES[name]
    with warnings.catch_warnings(action="ignore"):
        table = rdata.read_rda(folder / f"{file}.rda")[file].rename(columns=str)
    table = table.iloc[np.random.RandomState(99).permutation(len(table))[:10_000]]
    table = table.astype({label: str}).reset_index(drop=True)
    split = len(table) * 7 // 10
    return Task(sp.Rules.from_labels(table[[label]]), table[:split], table[split:])


def with_useless_rows(task, labels, seed=0):
    """Each feature is shuffled among the unlabelled rows, which so lose all their structure."""
    train, random = task.train.copy(), np.random.default_rng(seed)
    unlabelled = labels.isna().all(axis=1)
    for name in task.features(train):
        train.loc[unlabelled, name] = random.permutation(train.loc[unlabelled, name].to_numpy())
    return replace(task, train=train)


def with_other_classes(task):
    """Only the first half of the classes is ever labelled or tested. The rest stay unlabelled."""
    (label,) = task.rules.labels
    kept = task.rules.values[label][: len(task.rules.values[label]) // 2]
    train = task.train.assign(**{label: task.train[label].where(task.train[label].isin(kept))})
    test = task.test[task.test[label].isin(kept)]
    return Task(sp.Rules.from_labels(test[[label]]), train, test)
