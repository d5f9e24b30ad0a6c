"""The demo's task: two handwritten digits and their sum."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

RULES = """\
# Two handwritten digits and their sum.
# The images are the UCI optical digits (Alpaydin and Kaynak, CC BY 4.0), from scikit-learn.
label left, right in 0..9
label total in 0..18

left + right = total
"""
LABELS = ["left", "right", "total"]
ROWS, LABELLED, WITH_TOTAL = 3000, 40, 400

_TEST_IMAGES, _TEST_ROWS = 500, 1000


def tables(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A training table with few labels, and a labelled test table made of other images."""
    random = np.random.default_rng(seed)
    images, digits = load_digits(return_X_y=True)
    order = random.permutation(len(images))

    def pairs(pool: np.ndarray, rows: int) -> pd.DataFrame:
        left, right = random.choice(pool, (2, rows))
        pixels = [f"{side}_pixel{at}" for side in ("left", "right") for at in range(64)]
        features = pd.DataFrame(
            np.hstack([images[left], images[right]]).astype(int), columns=pixels
        )
        labels = np.stack([digits[left], digits[right], digits[left] + digits[right]], axis=1)
        return pd.concat([pd.DataFrame(labels, columns=LABELS, dtype="Int64"), features], axis=1)

    train, test = pairs(order[_TEST_IMAGES:], ROWS), pairs(order[:_TEST_IMAGES], _TEST_ROWS)
    train.loc[LABELLED:, ["left", "right"]] = pd.NA
    train.loc[LABELLED + WITH_TOTAL :, "total"] = pd.NA
    return train, test
