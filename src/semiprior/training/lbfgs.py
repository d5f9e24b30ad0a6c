"""L-BFGS for a strongly convex loss. `torch.optim` takes longer to load than this to run."""

from collections import deque
from collections.abc import Callable

from torch import Tensor

_ENOUGH = 1e-4  # of the fall that the slope promises
_MOST_HALVINGS = 20


def minimised(
    loss_and_slope: Callable[[Tensor], tuple[float, Tensor]], point: Tensor, steps: int, memory: int
) -> Tensor:
    """The vector that so many steps reach, or fewer if rounding hides any further fall."""
    loss, slope = loss_and_slope(point)
    past: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=memory)
    for _ in range(steps):
        move = _move(slope, past)
        for _ in range(_MOST_HALVINGS):
            lower, new = loss_and_slope(point + move)
            if lower < loss + _ENOUGH * float(move @ slope):
                break
            move /= 2
        else:
            break
        change = new - slope
        if (curvature := float(move @ change)) > 0:
            past.append((move, change, curvature))
        point, loss, slope = point + move, lower, new
    return point


def _move(slope: Tensor, past: deque[tuple[Tensor, Tensor, float]]) -> Tensor:
    """Newton's step, under the curvature that the past moves have shown."""
    if not past:
        return -slope / max(1.0, float(slope.norm()))
    move, shares = -slope, []
    for step, change, curvature in reversed(past):
        shares.append(float(step @ move) / curvature)
        move.sub_(change, alpha=shares[-1])
    move *= past[-1][2] / float(past[-1][1] @ past[-1][1])
    for (step, change, curvature), share in zip(past, reversed(shares), strict=True):
        move.add_(step, alpha=share - float(change @ move) / curvature)
    return move
