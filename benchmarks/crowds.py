"""Simulated annotators on real rows, beside the majority vote and crowd-kit's Dawid–Skene.

python benchmarks/crowds.py [--jobs 2] [--keep FOLDER]
"""

import argparse

import numpy as np
import pandas as pd
from runs import add_run_options, run_all
from sklearn.datasets import load_digits
from tasks import SEEDS, print_table

import semiprior as sp

CLASSES = 5
# How many annotators there are, how many judge each row, and whether each has a habit of mistaking
# one class for another.
CROWDS = [(5, 3, False), (5, 3, True), (60, 3, False), (60, 5, True)]


def judgements(truth, people, each, has_habits, random):
    skills = random.uniform(0.15, 0.8, people)
    confusions = skills[:, None, None] * np.eye(CLASSES) + (1 - skills[:, None, None]) / CLASSES
    for own in confusions if has_habits else ():
        mistaken, other = random.choice(CLASSES, 2, replace=False)
        own[mistaken] = own[other]
    items = np.repeat(np.arange(len(truth)), each)
    who = np.concatenate([random.choice(people, each, replace=False) for _ in truth])
    said = (confusions[who, truth[items]].cumsum(1) < random.random((len(items), 1))).sum(1)
    return pd.DataFrame({"item": items, "annotator": who, "digit": said})


def scores(_, people, each, has_habits, seed):
    from crowdkit.aggregation import DawidSkene, MajorityVote

    X, truth = load_digits(n_class=CLASSES, return_X_y=True, as_frame=True)
    votes = judgements(truth.to_numpy(), people, each, has_habits, np.random.default_rng(seed))
    theirs = votes.set_axis(["task", "worker", "label"], axis=1)
    found = [x.fit_predict(theirs).sort_index() for x in (MajorityVote(), DawidSkene(n_iter=100))]
    for table in (X[[]], X):
        model, items = (
            sp.SemiSupervisedClassifier(key="item", random_state=seed),
            table.assign(item=X.index),
        )
        found.append(model.fit(items, labels_from=votes).predict(items, labels_from=votes).digit)
    return [100 * (each.to_numpy() == truth).mean() for each in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_run_options(parser)
    results = run_all(
        scores, None, [(*x, seed) for x in CROWDS for seed in SEEDS], parser.parse_args()
    )
    rows = [
        [
            f"{crowd[0]}, {crowd[1]} to a row" + ", with habits" * crowd[2],
            *map("{:.1f}".format, np.mean([results[*crowd, seed] for seed in SEEDS], axis=0)),
        ]
        for crowd in CROWDS
    ]
    print_table(
        ["Annotators", "Majority", "Dawid–Skene", "semiprior, votes alone", "With features"], rows
    )


if __name__ == "__main__":
    import crowds  # so that the processes and the kept runs know its functions by one name

    crowds.main()
