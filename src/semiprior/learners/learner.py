"""The interface of a learner."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol

from torch import nn

from semiprior.data.dataset import BaseDataset, Dataset
from semiprior.training.run import Run

Fit = Callable[[Any, Dataset, Run], nn.Module]


class Learner(Protocol):
    """A way to fit a model. Whatever reads labels runs inside `fit`, on the rows that it is given.

    It is not told whether it is meant to use unlabelled rows: it is given them or not. `data` is
    its task's kind of dataset: for classification a `Dataset`.
    """

    @property
    def name(self) -> str: ...

    def cost(self, data: Any) -> float | None:
        """Seconds on one core, counted from sizes alone; None where the learner does not suit."""

    def fit(self, data: Any, run: Run) -> Any:
        """The model: for classification, a module from features to logits."""


def fit_seeded(learner: Learner, data: BaseDataset, run: Run) -> Any:
    run.reseed(run.title(learner.name))
    return learner.fit(data, run)


def on_supervised_rows(fit: Fit) -> Fit:
    """For a `fit` that needs only the rows with evidence. The same rows are then fitted once."""

    @wraps(fit)
    def fit_once(learner: Learner, data: Dataset, run: Run) -> nn.Module:
        part = data.supervised_part
        return part.once((learner, run.seed, run.part), lambda: fit(learner, part, run))

    return fit_once
