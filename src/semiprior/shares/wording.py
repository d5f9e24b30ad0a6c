"""Estimated shares in words."""

import math

# What each basis means to the reader.
BASES = {
    "count": "Every row is labelled, so these are plain counts.",
    "labels and model": (
        "95% intervals, from the model's predictions as corrected by the rows that were labelled "
        "at random. They hold even if the model is poor."
    ),
    "labels": (
        "95% intervals, from the rows that were labelled at random. The model may have learnt "
        "from those, and has no held-out prediction for them, so it is not used."
    ),
    "confusions": (
        "95% intervals, corrected by the confusions of held-out rows, as few of these rows or none "
        "are labelled at random. This assumes that the model errs here as it did there."
    ),
    "model": (
        "No interval: no random label checks these figures, which rest on the model's "
        "probabilities and may be far off. Label some rows at random, as `suggest --out` picks "
        "them, and give them with --labels-from."
    ),
}


def figures(share: float, low: float | None = None, high: float | None = None) -> str:
    """A share with its interval, if it has one."""
    if low is None or high is None or math.isnan(low) or low == high:
        return f"{share:6.1%}"
    return f"{share:6.1%}  ({low:.1%} to {high:.1%})"
