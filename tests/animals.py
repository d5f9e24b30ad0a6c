"""A small made-up table: three clusters, one for each kind of animal."""

import numpy as np
import pandas as pd

RULES = """input wet
label kind in {bird, None, "007"}
label flies, swims
flies <-> kind = bird
swims <-> wet and kind != "007"
"""
LABELS = ["kind", "flies", "swims"]


def animals(rows, labelled=None, seed=0):
    random = np.random.default_rng(seed)
    kind, wet = np.arange(rows) % 3, random.random(rows) < 0.5
    names = np.array(["bird", "None", "007"])[kind]
    frame = pd.DataFrame(
        {
            "id": [f"0{row}" for row in range(rows)],
            "size": (4.0 * kind + random.normal(0, 0.3, rows)).round(2),
            "coat": np.array(["down", "slime", None])[kind],
            "weight": np.where(
                random.random(rows) < 0.2, np.nan, (kind + random.random(rows)).round(2)
            ),
            "wet": np.where(wet, "yes", "no"),
            "kind": names,
            "flies": np.where(kind == 0, "Yes", "No"),
            "swims": np.where(wet & (kind != 2), "True", "False"),
        }
    )
    frame.loc[rows if labelled is None else labelled :, LABELS] = None
    return frame
