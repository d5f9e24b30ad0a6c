"""Correction for label shift, where the labelled rows do not show the true class proportions."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.evidence.proportions import EstimatedShares
from semiprior.features.neighbours import spaced
from semiprior.training.loop import outputs_of

_PSEUDO_COUNT = 5.0  # for each class, so that one that is seldom seen moves little
_ROUNDS, _MOST_ROWS = 8, 5000
# The prior on the logarithm of a class's weight is so many times as wide if labels were picked.
_PICKED_VARIANCE = 100.0


def logit_adjustment(model: nn.Module, data: Dataset, rows: Tensor, wanted: Tensor) -> Tensor:
    """What to add to the logits of a model that was fitted to these rows.

    Rows with no label show how far its predictions are from the `wanted` proportions. As far as
    they are few, the labelled rows' own proportions have to stand in.
    """
    space, doubt = data.space, _PSEUDO_COUNT / data.proportions_sample_size
    is_labelled = torch.isin(rows, data.labelled)
    labelled, blank = rows[is_labelled], rows[~is_labelled]
    shown = space.observed(data.known[labelled]).proportions()
    by_labels = space.damping * space.shift(shown, wanted, doubt)
    # A share that is told is the whole table's, out of which the labelled rows were picked.
    is_estimated = any(isinstance(each, EstimatedShares) for each in data.evidence)
    if data.design.is_case_control and not is_estimated:
        blank = rows
    if not len(blank):
        return by_labels
    at, by_rows = spaced(blank, _MOST_ROWS), torch.zeros(space.width)
    logits = outputs_of(model, data.x.for_models(at))
    for _ in range(_ROUNDS):
        present = space.targets(data.belief(logits + by_rows, at)).mean(0)
        by_rows += space.damping * space.shift(present, wanted, doubt)
    return by_labels.lerp(by_rows, min(1, len(blank) / len(labelled)))


def importance_weights(data: Dataset, rows: Tensor) -> Tensor:
    """Entropy balancing: the most even weights under which these labelled rows show about π."""
    wanted = data.proportions.double()
    targets = data.pooled(data.proportions.repeat(len(rows), 1), rows, only_gold=True).double()
    variance = float(min(len(rows), data.proportions_sample_size))
    variance *= _PICKED_VARIANCE if data.design.is_case_control else 1

    def loss(tilt: Tensor) -> Tensor:
        gap = (targets @ tilt).logsumexp(0) - tilt @ wanted
        return gap + tilt.square().sum() / (2 * variance)

    return (targets @ minimised(loss, len(wanted), max_iter=50)).softmax(0)


@torch.enable_grad()
def minimised(loss: Callable[[Tensor], Tensor], size: int, **options: float) -> Tensor:
    """The vector that L-BFGS reaches from zeros."""
    point = torch.zeros(size, dtype=torch.float64, requires_grad=True)
    search = torch.optim.LBFGS([point], line_search_fn="strong_wolfe", **options)  # type: ignore[arg-type]

    def step() -> Tensor:
        search.zero_grad()
        (total := loss(point)).backward()
        return total.detach()

    search.step(step)
    return point.detach()
