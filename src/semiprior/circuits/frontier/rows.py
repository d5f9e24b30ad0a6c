"""States as the rows of an array."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]


def distinct_rows(rows: Integers) -> tuple[Integers, Integers]:
    """The different rows, in the order that they first occur, and which of them each row is."""
    if not rows.size:
        return rows[:1], np.zeros(len(rows), np.int64)
    rows = np.ascontiguousarray(rows)
    keys = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return rows[firsts[order]], order.argsort()[inverse]
