"""Default portfolios: the ensemble weights that do well on most tables with a two-valued label.

They were chosen on the tables that `benchmarks/mixed_tables.py` lists as tuned on.
"""

from semiprior.data.dataset import Dataset
from semiprior.learners.additive import Additive

_RANDOM = {"additive": 0.37, "forest": 0.33, "boosting": 0.2, "kernel": 0.1}
_BY_CLASS = {
    "additive": 0.33,
    "forest": 0.25,
    "contrast boosting": 0.22,
    "boosting": 0.1,
    "kernel": 0.1,
}
_POSITIVES = {"forest": 0.42, "boosting": 0.23, "kernel": 0.25, "additive": 0.1}


def portfolio_for(data: Dataset) -> dict[str, float]:
    """Each learner's usual share of the weights. It is empty for other kinds of table."""
    if Additive().cost(data) is None:
        return {}
    if data.design.is_case_control:
        return _BY_CLASS
    return _RANDOM if data.design.is_random else _POSITIVES
