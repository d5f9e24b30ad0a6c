"""Default portfolios: the ensemble weights that do well on most tables with a two-valued label.

They were chosen on the tables that `benchmarks/mixed_tables.py` lists as tuned on.
"""

from semiprior.data.dataset import Dataset
from semiprior.learners.additive import Additive

_RANDOM = {
    "additive": 0.33,
    "forest": 0.22,
    "boosting": 0.2,
    "trees": 0.1,
    "network": 0.08,
    "kernel": 0.07,
}
_BY_CLASS = {
    "contrast boosting": 0.3,
    "additive": 0.25,
    "forest": 0.15,
    "boosting": 0.1,
    "kernel": 0.1,
    "trees": 0.05,
    "network": 0.05,
}
_POSITIVES = {"boosting": 0.45, "kernel": 0.3, "forest": 0.15, "additive": 0.1}


def portfolio_for(data: Dataset) -> dict[str, float]:
    """Each learner's usual share of the weights. It is empty for other kinds of table."""
    if Additive().cost(data) is None:
        return {}
    if data.design.is_case_control:
        return _BY_CLASS
    return _RANDOM if data.design.is_random else _POSITIVES
