"""The sheet that `suggest` writes: rows to label, a third of them random to score the model."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from semiprior.data.label_tables import PICKED
from semiprior.io.row_keys import ROW_KEY, row_keys

_RANDOM_SHARE = 1 / 3


def sheet_rows(
    is_open: np.ndarray, count: int, choose: Callable[[int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' positions in a random order, and whether each was drawn at random.

    The draw comes first and is from all open rows, so that it is a fair sample of them.
    """
    random = np.random.default_rng(int((~is_open).sum()))  # another draw for each round
    drawn = random.permutation(np.flatnonzero(is_open))[: round(_RANDOM_SHARE * count)]
    chosen = choose(count)
    rows = random.permutation(np.r_[drawn, chosen[~np.isin(chosen, drawn)]][:count])
    return rows, np.isin(rows, drawn)


def sheet_of(
    features: pd.DataFrame,
    labels: Mapping[str, Sequence[object]],
    rows: np.ndarray,
    is_random: np.ndarray,
    key: str | None,
) -> pd.DataFrame:
    """`features` are all the table's columns but its labels. `labels` are the cells of `rows`."""
    sheet = features.iloc[rows].reset_index(drop=True)
    keys = sheet.pop(key) if key else pd.Series(row_keys(sheet), name=ROW_KEY)
    picked = np.where(is_random, "random", "active")
    return pd.concat([keys, sheet], axis=1).assign(**labels, **{PICKED: picked})
