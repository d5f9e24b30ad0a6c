"""The demo's second task: a handwritten digit, and three facts about it that are cheap to label."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

DECLARATIONS = """\
# A handwritten digit, and three facts about it.
# The images are the UCI optical digits (Alpaydin and Kaynak, CC BY 4.0), from scikit-learn.
label digit in 0..9
label even, big, loop
"""
CONSTRAINTS = """\
even <-> digit in {0, 2, 4, 6, 8}
big <-> digit >= 5
loop <-> digit in {0, 6, 8, 9}
"""
LABELS = ["digit", "even", "big", "loop"]
LABELLED, WITH_ONE_FACT = 40, 150

_TEST_ROWS = 500


def tables(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A training table with few labels, and a labelled test table."""
    random = np.random.default_rng(seed)
    images, digits = load_digits(return_X_y=True)
    facts = [digits, digits % 2 == 0, digits >= 5, np.isin(digits, [0, 6, 8, 9])]
    labels = pd.DataFrame(dict(zip(LABELS, facts, strict=True))).astype("Int64")
    table = labels.join(pd.DataFrame(images.astype(int)).add_prefix("pixel"))
    table = table.iloc[random.permutation(len(table))]
    test, train = table[:_TEST_ROWS], table[_TEST_ROWS:].copy()

    shown = np.zeros((len(train), len(LABELS)), bool)
    shown[:LABELLED] = True
    shown[LABELLED + np.arange(WITH_ONE_FACT), random.integers(1, len(LABELS), WITH_ONE_FACT)] = (
        True
    )
    train[LABELS] = train[LABELS].where(shown)
    return train, test
