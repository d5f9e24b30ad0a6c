"""Tables with a label of two values, most with both numbers and categories."""

import functools

import numpy as np
import pandas as pd
from other_tables import from_mlbench
from rare_tasks import from_database

TUNED_ON = ("ames", "attrition", "churn", "credit", "houses", "jobs", "soil")
SET_ASIDE = ("cells", "deposits", "loans", "stackoverflow", "telco")
_MOST_ROWS = 3000

# From the R package modeldata (Kuhn): the data set, its label, and when a row is a positive.
_MODELDATA = {
    "ames": ("ames", "Sale_Price", lambda price: price > 200_000),
    "attrition": ("attrition", "Attrition", "Yes".__eq__),
    "cells": ("cells", "class", "WS".__eq__),
    "churn": ("mlc_churn", "churn", "yes".__eq__),
    "credit": ("credit_data", "Status", "bad".__eq__),
    "jobs": ("hpc_data", "class", lambda length: length in ("M", "L")),
    "loans": ("lending_club", "Class", "bad".__eq__),
    "stackoverflow": ("stackoverflow", "Remote", "Remote".__eq__),
    "telco": ("wa_churn", "churn", "Yes".__eq__),
}


@functools.cache
def load(folders, name):
    """Training features and outcomes, then the same for the test rows."""
    tasks, mlbench, modeldata = folders
    if name in _MODELDATA:
        file, label, is_positive = _MODELDATA[name]
        table = from_database(modeldata, file).drop(columns="case", errors="ignore")
    elif name == "soil":
        table = from_mlbench(mlbench, "satellite").train
        label, is_positive = "classes", "damp grey soil".__eq__
    else:
        table = pd.read_parquet(tasks / name / "train.parquet")
        label = "value" if name == "houses" else "subscribed"
        is_positive = (lambda value: value > 300_000) if name == "houses" else "yes".__eq__
    table = table.iloc[np.random.RandomState(99).permutation(len(table))]
    split = min(len(table) * 7 // 10, _MOST_ROWS)
    parts = (part.reset_index(drop=True) for part in (table[:split], table[split:][:_MOST_ROWS]))
    return [
        each
        for part in parts
        for each in (part.drop(columns=label), part[label].map(is_positive).to_numpy(int))
    ]


def picked(outcomes, way, seed):
    """The labels, with NaN for the rest. `way` is a number of random rows, or a sampling design."""
    order = np.random.RandomState(seed).permutation(len(outcomes))
    yes, no = order[outcomes[order] == 1], order[outcomes[order] == 0]
    by_way = {"by-class": np.r_[yes[:75], no[:75]], "positives": yes[:75]}
    rows = by_way[way] if way in by_way else order[:way]
    return np.where(np.isin(np.arange(len(outcomes)), rows), outcomes, np.nan)
