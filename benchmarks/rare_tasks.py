"""Tables with a rare outcome, and the ways that their labels are picked."""

import bz2
import lzma
import warnings
import zlib

import numpy as np
import pandas as pd
import rdata
from other_tables import from_mlbench

NAMES = ("deposits", "churn", "soil", "loans")
WAYS = {"300 at random": "random", "150 of each": "by-class", "200 positives": "positives"}

# From the R package modeldata (Kuhn): the data set, its label, and the rare value.
_MODELDATA = {"churn": ("mlc_churn", "churn", "yes"), "loans": ("lending_club", "Class", "bad")}


def load(folders, name):
    """Training features and outcomes, then the same for the test rows."""
    tasks, mlbench, modeldata = folders
    if name == "deposits":
        train, test = (pd.read_parquet(tasks / name / f"{p}.parquet") for p in ("train", "test"))
        train, label, rare = train[:10_000], "subscribed", "yes"
    elif name == "soil":
        task = from_mlbench(mlbench, "satellite")
        train, test, label, rare = task.train, task.test, "classes", "damp grey soil"
    else:
        file, label, rare = _MODELDATA[name]
        table = from_database(modeldata, file)
        table = table.iloc[np.random.RandomState(99).permutation(len(table))]
        train, test = table[: len(table) * 7 // 10], table[len(table) * 7 // 10 :]
    parts = (part.reset_index(drop=True) for part in (train, test))
    return [
        each for t in parts for each in (t.drop(columns=label), (t[label] == rare).to_numpy(int))
    ]


def picked(outcomes, way, seed):
    """The labels, with NaN for the rest. `way` is one of `WAYS`, or a number of rows."""
    order = np.random.RandomState(seed).permutation(len(outcomes))
    yes, no = order[outcomes[order] == 1], order[outcomes[order] == 0]
    by_way = {"random": order[:300], "by-class": np.r_[yes[:150], no[:150]], "positives": yes[:200]}
    rows = by_way[WAYS[way]] if way in WAYS else order[:way]
    return np.where(np.isin(np.arange(len(outcomes)), rows), outcomes, np.nan)


def from_database(folder, name):
    """An installed R package keeps its data sets in one file, each packed by itself."""
    with warnings.catch_warnings(action="ignore"):
        start, size = map(int, rdata.read_rds(folder / "Rdata.rdx")["variables"][name])
        packed = (folder / "Rdata.rdb").read_bytes()[start + 4 : start + size]
        if packed[:1] == b"Z":
            raw = lzma.decompress(packed[1:], lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2}])
        else:
            raw = bz2.decompress(packed[1:]) if packed[:1] == b"2" else zlib.decompress(packed)
        table = rdata.conversion.convert(rdata.parser.parse_data(raw, extension=".rds"))
    table = table.rename(columns=str)
    kinds = {n: float if pd.api.types.is_numeric_dtype(c) else "str" for n, c in table.items()}
    return table.astype(kinds)
