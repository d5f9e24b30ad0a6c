"""L-BFGS (Liu and Nocedal, 1989) with a backtracking line search, for a strongly convex loss.

SciPy's takes over twice as long on 70,000 weights, as it works in double precision.
`torch.optim.LBFGS`, like any optimiser class of torch, adds a second to a fit by its imports.
"""

from collections import deque
from collections.abc import Callable

from torch import Tensor

_ARMIJO = 1e-4  # a step must gain this share of what the gradient promises
_MOST_HALVINGS, _HISTORY = 20, 5


def minimised(
    loss_and_gradient: Callable[[Tensor], tuple[float, Tensor]], point: Tensor, steps: int
) -> Tensor:
    """The vector that so many steps reach, or fewer if rounding hides any further fall."""
    loss, gradient = loss_and_gradient(point)
    past: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_HISTORY)
    for _ in range(steps):
        move = _direction(gradient, past)
        for _ in range(_MOST_HALVINGS):
            lower, new = loss_and_gradient(point + move)
            if lower < loss + _ARMIJO * float(move @ gradient):
                break
            move /= 2
        else:
            break
        change = new - gradient
        if (curvature := float(move @ change)) > 0:
            past.append((move, change, curvature))
        point, loss, gradient = point + move, lower, new
    return point


def _direction(gradient: Tensor, past: deque[tuple[Tensor, Tensor, float]]) -> Tensor:
    """The quasi-Newton step, by the two-loop recursion."""
    if not past:
        return -gradient / max(1.0, float(gradient.norm()))
    move, shares = -gradient, []
    for step, change, curvature in reversed(past):
        shares.append(float(step @ move) / curvature)
        move.sub_(change, alpha=shares[-1])
    move *= past[-1][2] / float(past[-1][1] @ past[-1][1])
    for (step, change, curvature), share in zip(past, reversed(shares), strict=True):
        move.add_(step, alpha=share - float(change @ move) / curvature)
    return move
