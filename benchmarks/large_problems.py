"""Made-up problems of any size, a batch at a time. The seed changes the rows, not the problem."""

import numpy as np
import pandas as pd

BATCH = 50_000


def blobs(rows, labelled_share, seed):
    """Ten normal clusters in 100 columns."""
    centres = 0.35 * np.random.default_rng(0).normal(size=(10, 100))
    random = np.random.default_rng(seed)
    for _ in range(rows // BATCH):
        classes = random.integers(len(centres), size=BATCH)
        values = centres[classes] + random.normal(size=(BATCH, centres.shape[1]))
        labels = pd.Series(classes, dtype="Int64").where(random.random(BATCH) < labelled_share)
        yield pd.DataFrame(values.astype(np.float32)).add_prefix("x").assign(y=labels)


def thresholds(rows, seed):
    """The log-odds add up 600 conditions, each on three of 20 columns. It suits trees."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    columns, cuts = fixed.integers(20, size=(600, 3)), 0.7 * fixed.normal(size=(600, 3))
    sides, effects = fixed.random((600, 3)) < 0.5, fixed.normal(size=600)
    usual = None
    for batch in range(1 + rows // BATCH):
        values = (random if batch else fixed).normal(size=(BATCH, 20)).astype(np.float32)
        odds = ((values[:, columns] > cuts) == sides).all(axis=2) @ effects
        usual = np.median(odds) if usual is None else usual
        if batch:
            labels = odds - usual + random.logistic(size=BATCH) > 0
            yield pd.DataFrame(values).add_prefix("x").assign(y=labels.astype(int))
