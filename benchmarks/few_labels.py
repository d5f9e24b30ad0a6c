"""The twelve tasks with few labels, on which the default method is measured."""

from dataclasses import replace

import other_tables
from tasks import from_folder

TASKS = [
    *[("digits", 50), ("xray", 200), ("xray", 500), ("intents", 450), ("animals", 1000)],
    *[("satellite", 60), ("letter", 1000), ("shuttle", 100), ("soybean", 100), ("dna", 300)],
    *[("satellite, useless rows", 300), ("letter, other classes", 500)],
]
TITLES = {task: f"{task[0]} : {task[1]:,}" for task in TASKS}


def published(task):
    return task


def set_aside(task):
    """A quarter of the training rows, at most 2,000, take the place of the test rows."""
    rows, count = task.train.sample(frac=1, random_state=0), min(len(task.train) // 4, 2000)
    return replace(task, train=rows[count:], test=rows[:count])


def load(folders, name, count, seed, split=published):
    """The task, and its training labels with all but `count` rows of them hidden."""
    base, _, twist = name.partition(", ")
    if base in other_tables.FILES:
        task = split(other_tables.from_mlbench(folders[1], base))
    else:
        task = split(from_folder(folders[0] / base))
    if twist == "other classes":
        task = other_tables.with_other_classes(task)
    labels = task.few_labels(count, seed)
    return other_tables.with_useless_rows(task, labels) if twist == "useless rows" else task, labels


def text_of(task):
    return "text" if "text" in task.train else None
