"""Naming a row by its key, or by a hash of its cells where the table has none."""

import hashlib

import numpy as np
import pandas as pd

from semiprior.io.cells import text_of, without_point
from semiprior.io.distinct import cell_texts, holds_lists

ROW_KEY = "row_key"


def row_keys(rows: pd.DataFrame, key: str | None = None) -> np.ndarray:
    """A hash outlasts a new order of the rows, and new titles. Its `r` keeps it text."""
    if key:
        return plain_texts(rows[key])
    lines = map("\0".join, zip(*(plain_texts(cells) for _, cells in rows.items()), strict=True))
    hashes = (hashlib.sha256(line.encode(errors="surrogatepass")).hexdigest() for line in lines)
    return np.array([f"r{each[:14]}" for each in hashes], object)


def plain_texts(cells: pd.Series) -> np.ndarray:
    """The cells as texts that are the same in any format of file."""
    codes, texts = cell_texts(cells.map(str) if holds_lists(cells) else cells)
    return np.array([without_point(text_of(text)) for text in texts], object)[codes]
