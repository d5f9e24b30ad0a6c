"""Naming a row by a hash of its cells, where the table has no key."""

import hashlib

import numpy as np
import pandas as pd

from semiprior.io.cells import text_of, without_point

ROW_KEY = "row_key"


def row_keys(rows: pd.DataFrame) -> np.ndarray:
    """They outlast a new order of the rows, and new titles. The `r` keeps them text."""
    texts = rows.astype(object).map(lambda cell: "" if pd.isna(cell) is True else text_of(cell))
    lines = ("\0".join(map(without_point, row)) for row in texts.to_numpy())
    return np.array(
        [f"r{hashlib.sha256(line.encode()).hexdigest()[:14]}" for line in lines], object
    )
