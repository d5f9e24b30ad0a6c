"""Regression with 200 labels beside tuned peers, and with all labels beside tuned LightGBM.

python benchmarks/regression.py FOLDER_OF_TASKS MLBENCH MODELDATA [--only NAME]... [--all-labels]
"""

import argparse
import sys
import time
import warnings
from itertools import product
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import rdata
from rare_tasks import from_database
from runs import add_run_options, run_all
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from tasks import SEEDS, print_table

import semiprior as sp

LABELS, COVERAGE, MOST_ROWS = 200, 0.9, 4000
# Each table's name in its R package, and its label.
TUNED = {
    "houses": ("", "value"),
    "boston": ("BostonHousing", "medv"),
    "ames": ("ames", "Sale_Price"),
    "loans": ("credit_data", "Amount"),
}
SET_ASIDE = {
    "concrete": ("concrete", "compressive_strength"),
    "sacramento": ("Sacramento", "price"),
    "salaries": ("stackoverflow", "Salary"),
}


def load(folders, name):
    """The training and the test rows, and the label's title."""
    source, label = (TUNED | SET_ASIDE)[name]
    if name == "houses":
        return *(
            pd.read_parquet(folders[0] / name / f"{x}.parquet") for x in ("train", "test")
        ), label
    with warnings.catch_warnings(action="ignore"):
        if name == "boston":  # `b` encodes race
            table = rdata.read_rda(folders[1] / f"{source}.rda")[source].drop(columns="b")
        else:
            table = from_database(folders[2], source)
    table = table.rename(columns=str).sample(frac=1, random_state=99).reset_index(drop=True)
    cut = min(len(table) * 7 // 10, MOST_ROWS)
    return table[:cut], table[cut:], label


def labelled_rows(train, count, seed):
    return np.random.RandomState(seed).permutation(len(train))[:count]


def ours(folders, name, count, seed):
    train, test, label = load(folders, name)
    y = (
        train[label]
        .astype(float)
        .where(np.isin(range(len(train)), labelled_rows(train, count, seed)))
    )
    start, model = time.process_time(), sp.SemiSupervisedRegressor(random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        model.fit(train.drop(columns=label), y)
        seconds, score = time.process_time() - start, model.score(test, test[label])
        low, high = model.predict_interval(test, coverage=COVERAGE)
        errors = np.abs(model.predict(test) - test[label].to_numpy(float))
    is_wide, verdict = high - low > np.median(high - low), model.verdict_
    print(name, count, seed, f"{score:.3f}", verdict.chosen, f"{seconds:.0f} s", file=sys.stderr)
    return {
        "score": score,
        "excess": verdict.estimate - score,
        "gain": verdict.difference or 0.0,
        "covered": 100 * test[label].between(low, high).mean(),
        "ratio": errors[is_wide].mean() / errors[~is_wide].mean(),
    }


def peers(folders, name, count, seed):
    """Each peer's score under each of its settings."""
    train, test, label = load(folders, name)
    table = pd.get_dummies(pd.concat([train, test]).drop(columns=label)).astype(float)
    seen = table[: len(train)]
    table = ((table - seen.mean()) / seen.std().replace(0, 1)).fillna(0).to_numpy()
    rows = labelled_rows(train, count, seed)
    X, y = table[rows], train[label].to_numpy(float)[rows]
    candidates = many_rows(seed) if count > LABELS else few_rows(X.shape[1], seed)
    with warnings.catch_warnings(action="ignore"):
        fitted = {key: model.fit(X, y) for key, model in candidates.items()}
        return {
            key: r2_score(test[label], x.predict(table[len(train) :])) for key, x in fitted.items()
        }


def few_rows(columns, seed):
    kernels = [RBF(columns**0.5), Matern(columns**0.5, nu=1.5)]
    kernels += [RBF([columns**0.5] * columns)] * (columns <= 30)
    found = {("ridge", alpha): Ridge(alpha) for alpha in (0.1, 1, 10, 30, 100, 300)}
    for at, kernel in enumerate(kernels):
        whole = ConstantKernel() * kernel + WhiteKernel(0.2)
        found["Gaussian process", at] = GaussianProcessRegressor(whole, normalize_y=True)
    for leaf, share in product((1, 3), (0.5, 1.0)):
        how = {"min_samples_leaf": leaf, "max_features": share, "random_state": seed}
        found["extra trees", (leaf, share)] = ExtraTreesRegressor(100, **how)
    for depth, rounds in product((2, 4), (100, 300)):
        how = {"max_depth": depth, "subsample": 0.6, "max_features": 0.5, "random_state": seed}
        found["boosting", (depth, rounds)] = GradientBoostingRegressor(
            learning_rate=0.04, n_estimators=rounds, **how
        )
    return found


def many_rows(seed):
    how = {"learning_rate": 0.03, "verbosity": -1, "random_state": seed, "n_jobs": 1}
    return {
        ("LightGBM", (leaves, share)): lightgbm.LGBMRegressor(
            num_leaves=leaves, colsample_bytree=share, n_estimators=1500, **how
        )
        for leaves, share in [(31, 0.6), (63, 0.6), (127, 0.6), (63, 1.0)]
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=3)
    parser.add_argument("--only", action="append", help="a table")
    parser.add_argument("--all-labels", action="store_true", help="of `houses`, with seed 0")
    add_run_options(parser)
    options = parser.parse_args()
    tasks, seeds = [(name, LABELS) for name in options.only or TUNED | SET_ASIDE], SEEDS
    if options.all_labels:
        tasks, seeds = [("houses", 16_640)], [0]
    runs, rows = [(*task, seed) for task in tasks for seed in seeds], []
    own, theirs = (run_all(each, options.folders, runs, options) for each in (ours, peers))
    for task in tasks:
        mean = pd.DataFrame([own[*task, seed] for seed in seeds]).mean()
        others = pd.DataFrame([theirs[*task, seed] for seed in seeds]).mean()
        covered = ", ".join(f"{own[*task, seed]['covered']:.1f}" for seed in seeds)
        title = f"`{task[0]}` : {task[1]:,}" + ", set aside" * (task[0] in SET_ASIDE)
        scores = f"{mean.score:.3f}", f"{others.max():.3f}", others.idxmax()[0]
        rows.append(
            [
                title,
                *scores,
                f"{mean.excess:+.3f}",
                f"{mean.gain:+.3f}",
                covered,
                f"{mean.ratio:.1f}",
            ]
        )
    header = [
        "Table : labels",
        "semiprior",
        "Best peer",
        "Which",
        "Estimate off by",
        "Estimated gain",
    ]
    print_table([*header, "Covered, %", "Error of wide over narrow"], rows)


if __name__ == "__main__":
    import regression  # so that the processes and the kept runs know its functions by one name

    regression.main()
