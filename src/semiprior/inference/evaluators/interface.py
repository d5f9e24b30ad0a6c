"""What every evaluator offers. All else is derived from this, in the posterior."""

from typing import Protocol

from torch import Tensor


class Evaluator(Protocol):
    """Sums, maximises and draws over V: the valid assignments that agree with `known`.

    `logits` is (rows, width), float32 or float64, and includes the soft rules' logits. `known`
    holds the first columns of an assignment, and all of the inputs; a value below −1 agrees with
    nothing. Assignments come back with every column. Where none exists they are all −1.
    """

    exact: bool

    def log_sum(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        """A_V in float64, so that differences do not cancel; or A_V − A_all, if `normalise`."""

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        """∇A_V, itself differentiable."""

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        """The best assignment: (rows, columns)."""

    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        """The best assignments, best first: (count, rows, columns)."""

    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        """Independent draws: (count, rows, columns)."""
