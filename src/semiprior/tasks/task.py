"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from semiprior.data.dataset import BaseDataset
from semiprior.selection.cross_validation import CrossValidation
from semiprior.selection.nested import Candidates, Outcome, Selection
from semiprior.selection.plan import Plan
from semiprior.training.run import Run


class Task(ABC):
    """A table that has been read, with all that is particular to its kind of target.

    `estimators/pipeline.py` calls these methods in the order in which they stand.

    Attributes:
        data: The rows that the learners are given.
    """

    data: BaseDataset

    @property
    def texts(self) -> tuple[object, ...]:
        """What the fit depends on besides the tensors of `data`, by which a checkpoint knows it."""
        return ()

    @property
    def is_not_read_as_written(self) -> bool:
        """Whether ids, copies, annotators or lists of labels were found in the table."""
        return False

    @contextmanager
    def prepared(self, run: Run) -> Iterator[Self]:
        """The task, ready to be fitted for as long as this lasts."""
        yield self

    @abstractmethod
    def plan(self, run: Run) -> Plan:
        """The learners and the splits."""

    @abstractmethod
    def candidates(self, plan: Plan, validation: CrossValidation) -> Candidates:
        """The held-out outputs with the unlabelled rows and without, and how to score them."""

    @abstractmethod
    def refit(
        self, plan: Plan, validation: CrossValidation | None, outcome: Outcome, run: Run
    ) -> Selection:
        """The final model, fitted to all the rows and calibrated."""

    @abstractmethod
    def fitted(
        self, selection: Selection, plan: Plan, validation: CrossValidation | None, run: Run
    ) -> Any:
        """The model with all that it takes to use it: one of the classes in `fitted.py`."""
