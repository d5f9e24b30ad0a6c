"""Mixed tables with few labels: test AUC beside three peers and their mean.

python benchmarks/mixed.py FOLDER_OF_TASKS MLBENCH_DATA MODELDATA_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mixed_tables import SET_ASIDE, TUNED_ON, load, picked
from runs import add_run_options, run_all
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from tasks import SEEDS, print_table

import semiprior as sp

WAYS = {
    100: "100",
    300: "300",
    1000: "1,000",
    "by-class": "75 of each",
    "positives": "75 positives",
}


def ours(folders, name, way, seed):
    train, outcomes, test, truth = load(folders, name)
    sampling, start = way if isinstance(way, str) else "random", time.process_time()
    model = sp.SemiSupervisedClassifier(metric="auc", sampling=sampling, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        chances = model.fit(train, picked(outcomes, way, seed)).predict_proba(test)[:, 1]
    score, seconds = roc_auc_score(truth, chances), time.process_time() - start
    shares = {learner: round(share, 2) for learner, share in model.verdict_.chosen.items()}
    print(name, way, seed, f"{score:.3f} {seconds:.0f} s", shares, file=sys.stderr)
    return score


def peers(folders, name, way, seed):
    """Each peer's test logits under each setting. With positives, the other rows are negatives."""
    train, outcomes, test, _ = load(folders, name)
    points = pd.get_dummies(pd.concat([train, test])).astype(float)
    points = ((points - points[: len(train)].mean()) / points.std()).fillna(0).to_numpy()
    labels = picked(outcomes, way, seed)
    labels = np.nan_to_num(labels) if way == "positives" else labels
    known = np.flatnonzero(~np.isnan(labels))
    slow = {"learning_rate": 0.05, "max_depth": 3, "min_samples_leaf": 10}
    settings = {
        "logistic regression": [LogisticRegression(C=c, max_iter=300) for c in (1, 0.1, 0.01)],
        "random forest": [
            RandomForestClassifier(min_samples_leaf=n, random_state=seed) for n in (1, 5)
        ],
        "boosting": [HistGradientBoostingClassifier(random_state=seed, **x) for x in ({}, slow)],
    }

    def logits(model):
        model.fit(points[known], labels[known].astype(int))
        return logit(model.predict_proba(points[len(train) :])[:, 1].clip(0.001, 0.999))

    return {peer: np.array([*map(logits, models)]) for peer, models in settings.items()}


def peer_scores(truth, by_seed):
    """The best peer and the peers' mean: with default settings, and with the best on the test."""

    def score(logits_of):
        return np.mean([roc_auc_score(truth, logits_of(each)) for each in by_seed])

    scores = {
        peer: [score(lambda run, p=peer, at=at: run[p][at]) for at in range(len(settings))]
        for peer, settings in by_seed[0].items()
    }
    return {
        "mean": score(lambda run: sum(each[0] for each in run.values())),
        "best": max(each[0] for each in scores.values()),
        "tuned mean": score(lambda run: sum(run[p][np.argmax(scores[p])] for p in run)),
        "tuned best": max(map(max, scores.values())),
    }


def print_results(table):
    def cell(row):
        return f"{row.ours:.3f} ({row.ours - row['tuned best']:+.3f})"

    cells = table.apply(cell, axis=1).unstack(sort=False).fillna("")
    print_table(["Table", *cells.columns], cells.itertuples())
    leads = table.drop(columns="ours").rsub(table.ours, axis=0)
    is_aside = leads.index.get_level_values(0).isin(SET_ASIDE)
    for title, part in [("Set aside", leads[is_aside]), ("Tuned on", leads[~is_aside])]:
        means = part.groupby(level=1, sort=False).mean().T.map("{:+.3f}".format)
        print_table([f"{title}: our lead over", *means.columns], means.itertuples())
    print("Cases over 0.005 behind, of", len(leads), (leads < -0.005).sum().to_dict())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=3)
    parser.add_argument("--tables", nargs="+", default=[*SET_ASIDE, *TUNED_ON])
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--ways", nargs="+", default=[*map(str, WAYS)])
    add_run_options(parser)
    arguments = parser.parse_args()
    folders, rows = tuple(arguments.folders), {}
    for name in arguments.tables:
        for way in (way for way in WAYS if str(way) in arguments.ways):
            runs = [(name, way, seed) for seed in arguments.seeds]
            own, others = ([*run_all(f, folders, runs, arguments).values()] for f in (ours, peers))
            theirs = peer_scores(load(folders, name)[3], others)
            rows[name, WAYS[way]] = {"ours": np.mean(own), **theirs}
    print_results(pd.DataFrame(rows).T)


if __name__ == "__main__":
    import mixed  # so that the processes and the kept runs know its functions by one name

    mixed.main()
