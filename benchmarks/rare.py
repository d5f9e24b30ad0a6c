"""Tables with a rare outcome: ranking and shares, for labels that were picked in three ways.

python benchmarks/rare.py FOLDER_OF_TASKS MLBENCH_DATA MODELDATA_DATA [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from pulearn import BaggingPuClassifier, ElkanotoPuClassifier
from rare_tasks import NAMES, WAYS, load, picked
from runs import add_run_options, run_all
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from tasks import SEEDS, print_table

import semiprior as sp

ALL = 10**9
TITLES = {**{way: way for way in WAYS}, ALL: "all"}


def ours(folders, name, way, seed):
    train, outcomes, test, truth = load(folders, name)
    sampling, start = WAYS.get(way, "random"), time.perf_counter()
    model = sp.SemiSupervisedClassifier(metric="auc", sampling=sampling, random_state=seed)
    model.fit(train, picked(outcomes, way, seed))
    seconds, chances = time.perf_counter() - start, model.predict_proba(test)[:, 1]
    found = {"auc": roc_auc_score(truth, chances), "estimate": model.verdict_.estimate}
    found |= {"mean": chances.mean(), "share": truth.mean(), "seconds": seconds}
    print(name, way, seed, {key: round(float(v), 3) for key, v in found.items()}, file=sys.stderr)
    return found


def settings(way, seed):
    """Each peer's, with its defaults first."""
    forest, boosting = RandomForestClassifier, HistGradientBoostingClassifier
    slow = {"learning_rate": 0.04, "random_state": seed}
    found = {
        "logistic regression": [LogisticRegression(C=c, max_iter=500) for c in (1, 0.1, 0.01)],
        "random forest": [forest(200, min_samples_leaf=n, random_state=seed) for n in (1, 5)],
        "boosting": [
            boosting(random_state=seed),
            *(boosting(max_depth=n, max_iter=150, early_stopping=False, **slow) for n in (2, 4, 6)),
        ],
    }
    if way == ALL:
        quiet = {"verbose": -1, "n_jobs": 1}
        sampled = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.5, **slow, **quiet}
        found["LightGBM"] = [
            LGBMClassifier(**quiet),
            *(LGBMClassifier(num_leaves=n, n_estimators=250, **sampled) for n in (4, 15, 31)),
        ]
    if WAYS.get(way) == "positives":
        found["pulearn"] = [
            BaggingPuClassifier(DecisionTreeClassifier(), 200, max_samples=200, random_state=seed),
            ElkanotoPuClassifier(
                forest(200, min_samples_leaf=5, random_state=seed), random_state=seed
            ),
        ]
    return found


def peers(folders, name, way, seed):
    """With positives alone, they take the unlabelled rows as negatives."""
    warnings.simplefilter("ignore")
    train, outcomes, test, truth = load(folders, name)
    points = pd.get_dummies(pd.concat([train, test])).astype(float)
    points = ((points - points[: len(train)].mean()) / points.std()).fillna(0).to_numpy()
    labels = picked(outcomes, way, seed)
    labels = np.nan_to_num(labels) if WAYS.get(way) == "positives" else labels
    known = np.flatnonzero(~np.isnan(labels))

    def score(model):
        model.fit(points[known], labels[known].astype(int))
        return roc_auc_score(truth, model.predict_proba(points[len(train) :])[:, 1])

    return {peer: list(map(score, models)) for peer, models in settings(way, seed).items()}


def print_results(results, of_peers, names):
    rows, shares = [], []
    for name, way in ((name, way) for name in names for way in TITLES):
        own = pd.DataFrame([results[name, way, seed] for seed in SEEDS])
        scores = defaultdict(list)
        for seed in SEEDS:
            for peer, each in of_peers[name, way, seed].items():
                scores[peer].append(each)
        means = {peer: np.mean(each, axis=0) for peer, each in scores.items()}
        best, title = max(means, key=lambda peer: means[peer].max()), f"{name} : {TITLES[way]}"
        default = max(each[0] for each in means.values())
        figures = [own.auc.mean(), default, means[best].max()]
        pu = f"{means['pulearn'].max():.3f}" if "pulearn" in means else ""
        lead = f"{figures[0] - figures[2]:+.3f}"
        rows.append([title, *(f"{each:.3f}" for each in figures), best, lead, pu])
        each_mean = ", ".join(f"{100 * each:.1f}" for each in own["mean"])
        estimate = f"{(own.estimate - own.auc).mean():+.3f}"
        shares.append(
            [title, f"{100 * own.share[0]:.1f}", each_mean, estimate, f"{own.seconds.max():.0f}"]
        )
    header = ["semiprior", "Best peer by default", "Best peer, tuned", "Which", "Lead", "pulearn"]
    print_table(["Table : labels", *header], rows)
    header = [
        "True share, %",
        "Mean P(yes) for each seed, %",
        "The AUC's estimate is off by",
        "Seconds",
    ]
    print_table(["Table : labels", *header], shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=3)
    parser.add_argument("--tables", nargs="+", default=NAMES)
    add_run_options(parser)
    arguments = parser.parse_args()
    runs = [(name, way, seed) for name in arguments.tables for way in TITLES for seed in SEEDS]
    found = (run_all(each, arguments.folders, runs, arguments) for each in (ours, peers))
    print_results(*found, arguments.tables)


if __name__ == "__main__":
    import rare  # so that the processes and the kept runs know its functions by one name

    rare.main()
