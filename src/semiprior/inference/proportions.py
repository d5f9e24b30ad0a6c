"""π, the proportions of the valid labels: estimating it, and moving predictions towards it."""

from typing import Any

import torch
from torch import Tensor

TINY = 1e-12


def shrunk_proportions(counts: Any) -> Tensor:
    """(n_k + a) / (n + K a), with the a that makes the counts likeliest (Dirichlet-multinomial).

    Counts that look like draws from equal proportions give equal proportions, and skewed counts
    are kept. The classes lie along the last axis.

    >>> shrunk_proportions([[6, 4], [99, 1]]).round(decimals=2)
    tensor([[0.5000, 0.5000],
            [0.9900, 0.0100]])
    """
    counts = torch.as_tensor(counts).cpu().double().unsqueeze(-2)
    classes, total = counts.shape[-1], counts.sum(-1)
    strengths = torch.logspace(-2, 4, 61, dtype=torch.float64)
    each = torch.lgamma(counts + strengths.unsqueeze(-1)).sum(-1) - classes * strengths.lgamma()
    evidence = each + torch.lgamma(classes * strengths) - torch.lgamma(total + classes * strengths)
    # Among equally likely strengths, as with a single labelled row, the strongest is safest.
    best = strengths[(evidence + 1e-9 * strengths.log()).argmax(-1, keepdim=True)]
    return ((counts.squeeze(-2) + best) / (total + classes * best)).float()


def spread_counts(allowed: Tensor) -> Tensor:
    """Class counts from rows that each allow some classes, shared out by a few steps of EM."""
    counts = torch.ones(allowed.shape[1])
    for _ in range(10):
        counts = normalised(allowed * (counts + 1)).sum(0)
    return counts


def align(
    probabilities: Tensor,
    proportions: Any,
    *,
    strength: float = 1.0,
    steps: int = 3,
    slack: float = 0.0,
    pooled: bool = False,
) -> Tensor:
    """Rescale the classes of (rows, classes) probabilities, so that their means approach π.

    Args:
        strength: Each step multiplies a class by (π / its mean) to this power.
        slack: A mean within a factor of 1 + slack of π is left as it is.
        pooled: Take the means over the rows of all processes of `torch.distributed`.

    >>> align(torch.tensor([[0.9, 0.1], [0.7, 0.3]]), [0.5, 0.5], steps=20).mean(0)
    tensor([0.5000, 0.5000])
    """
    wanted = torch.as_tensor(proportions).to(probabilities)
    if probabilities.dim() != 2 or wanted.shape != probabilities.shape[1:]:
        raise ValueError(
            f"expected probabilities (rows, classes) and a proportion for each class, not shapes "
            f"{(*probabilities.shape,)} and {(*wanted.shape,)}."
        )
    wanted = wanted / wanted.sum()
    for _ in range(steps):
        totals = probabilities.detach().sum(0)
        if pooled:
            torch.distributed.all_reduce(totals)
        means = (totals / totals.sum()).clamp(min=TINY)
        goal = means.clamp(wanted / (1 + slack), wanted * (1 + slack)).clamp(min=TINY)
        probabilities = normalised(probabilities * (goal / means) ** strength)
    return probabilities


def normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)
