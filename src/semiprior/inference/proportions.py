"""Estimating the class proportions π, and aligning predictions to them."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from semiprior.inference.torch_defaults import torch_defaults

TINY = 1e-12

_STRENGTHS = torch.logspace(-2, 4, 61, dtype=torch.float64, device="cpu")
_ROUNDS = 20
# A class that no row needs counts as unseen if EM gives it this little beside the rarest seen one.
_FAINT = 0.1


@torch_defaults()
def shrunk_proportions(counts: Any) -> Tensor:
    """(n_k + a) / (n + K a), with the a that makes the counts likeliest (Dirichlet-multinomial).

    Counts that look like a sample from equal proportions give equal proportions, and skewed counts
    are kept. The classes lie along the last axis.

    >>> shrunk_proportions([[6, 4], [99, 1]]).round(decimals=2)
    tensor([[0.5000, 0.5000],
            [0.9900, 0.0100]])
    """
    counts = torch.as_tensor(counts).cpu().double().unsqueeze(-2)
    classes, total = counts.shape[-1], counts.sum(-1)
    best = _STRENGTHS[
        _log_marginal_likelihood(counts, torch.tensor(classes)).argmax(-1, keepdim=True)
    ]
    return ((counts.squeeze(-2) + best) / (total + classes * best)).float()


def sparse_proportions(counts: Tensor) -> Tensor:
    """Like `shrunk_proportions`, where some of the classes may never occur.

    It is as likely as not that all occur. If not, any m of them do, with a chance that falls as
    1 / m. Classes that are seen again and again, with no new one among them, so take all of π.

    >>> sparse_proportions(torch.tensor([10, 10] + [0] * 6)).round(decimals=2)
    tensor([0.5000, 0.5000, 0.0000, 0.0000, 0.0000, 0.0000, 0.0000, 0.0000])
    """
    counts, is_seen = counts.double(), counts > 0
    classes, seen = len(counts), int(is_seen.sum())
    if seen in (0, classes):
        return shrunk_proportions(counts)
    sizes = torch.arange(seen, classes + 1, dtype=torch.float64)
    evidence, best = _log_marginal_likelihood(counts[is_seen], sizes.unsqueeze(1)).max(-1)
    harmonic = (1 / torch.arange(1, classes)).sum()
    prior = torch.where(sizes == classes, 0, -(sizes * harmonic).log())
    # The chance that m classes, drawn at random, hold those that were seen; up to a constant.
    holds_seen = (sizes + 1).lgamma() - (sizes - seen + 1).lgamma()
    chances = (prior + holds_seen + evidence).softmax(0)
    strengths, occurs = _STRENGTHS[best], (sizes - seen) / (classes - seen)
    per_row = chances / (counts.sum() + sizes * strengths)
    of_seen = counts * per_row.sum() + per_row @ strengths
    return torch.where(is_seen, of_seen, per_row @ (strengths * occurs)).float()


def class_proportions(allowed: Tensor) -> Tensor:
    """Estimate π from partial labels: rows that each allow some of the classes.

    A row that allows several is shared out among them by EM, starting from what the other rows
    show. Shared evenly, such rows would make every combination of labels seem to occur.
    """
    is_whole = allowed.sum(1) == 1
    whole, partial = allowed[is_whole].sum(0), allowed[~is_whole]
    proportions = start = sparse_proportions(whole)
    if not len(partial):
        return start
    patterns, repeats = partial.unique(dim=0, return_counts=True)
    for _ in range(_ROUNDS):
        shared = repeats.float() @ normalised(patterns * (proportions + TINY))
        proportions = (whole.sum() + 1) * start + shared
    counts, is_seen = whole + shared, whole > 0
    is_needed = patterns[~patterns[:, is_seen].any(1)].any(0)
    is_likely = counts >= _FAINT * counts.where(is_seen, torch.inf).min()
    return sparse_proportions(counts * (is_needed | is_likely))


def _log_marginal_likelihood(counts: Tensor, classes: Tensor) -> Tensor:
    """log p(counts) for each of the strengths. Classes beyond the counts were not seen."""
    each = torch.lgamma(counts + _STRENGTHS.unsqueeze(-1)).sum(-1)
    each = each - counts.shape[-1] * _STRENGTHS.lgamma()
    total = torch.lgamma(classes * _STRENGTHS) - torch.lgamma(counts.sum(-1) + classes * _STRENGTHS)
    # Among equally likely strengths, as with a single labelled row, the strongest is safest.
    return each + total + 1e-9 * _STRENGTHS.log()


def align(
    probabilities: Tensor,
    proportions: Any,
    *,
    strength: float = 1.0,
    steps: int = 3,
    slack: float = 0.0,
    pooled: bool = False,
) -> Tensor:
    """Distribution alignment: rescale the classes of (rows, classes) probabilities towards means π.

    Args:
        strength: Each step multiplies a class by (π / its mean) to this power.
        slack: A mean within a factor of 1 + slack of π is left as it is.
        pooled: Take the means over the rows of all processes of `torch.distributed`.

    >>> align(torch.tensor([[0.9, 0.1], [0.7, 0.3]]), [0.5, 0.5], steps=20).mean(0)
    tensor([0.5000, 0.5000])
    """
    wanted = torch.as_tensor(proportions, dtype=probabilities.dtype, device=probabilities.device)
    if probabilities.dim() != 2 or wanted.shape != probabilities.shape[1:]:
        raise ValueError(
            f"expected probabilities (rows, classes) and a proportion for each class, not shapes "
            f"{(*probabilities.shape,)} and {(*wanted.shape,)}."
        )
    wanted = wanted / wanted.sum()
    fixed, factors = probabilities.detach(), torch.ones_like(wanted)
    is_cast = torch.amp.is_autocast_available(fixed.device.type)
    for step in range(steps):
        with torch.autocast(fixed.device.type, enabled=False) if is_cast else nullcontext():
            totals = factors * ((1 / (fixed @ factors)) @ fixed) if step else fixed.sum(0)
        if pooled:
            torch.distributed.all_reduce(totals)
        means = (totals / totals.sum()).clamp(min=TINY)
        goal = means.clamp(wanted / (1 + slack), wanted * (1 + slack)).clamp(min=TINY)
        factors = factors * (goal / means) ** strength
        factors = (factors / factors.max()).clamp(min=TINY**2)
    return normalised(probabilities * factors) if steps else probabilities


def normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)
