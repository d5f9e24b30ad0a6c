"""A table with a column of each plain kind, drawn afresh for each seed."""

import numpy as np
import pandas as pd

import semiprior as sp


def customers(rows, seed=0, start="2020-01-01"):
    random = np.random.default_rng(seed)
    height = random.normal(170, 10, rows)
    return pd.DataFrame(
        {
            "age": random.integers(18, 70, rows),
            "height": height,
            "weight": height - 100 + random.normal(0, 3, rows),
            "spent": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(3, 1, rows)),
            "town": random.choice(["Ayr", "Bath", "Cork"], rows, p=[0.6, 0.3, 0.1]),
            "seen": pd.Timestamp(start) + pd.to_timedelta(random.integers(0, 400, rows), "D"),
        }
    )


def quickly_fitted(X, y=None, **options):
    y = np.where(np.arange(len(X)) < 16, np.arange(len(X)) % 2, -1) if y is None else y
    options = {"method": "supervised", "steps": 5, "random_state": 0} | options
    return sp.SemiSupervisedClassifier(**options).fit(X, y)
