"""Estimating π, the proportions of the valid labels, from few labelled rows."""

import torch
from torch import Tensor


def shrunk_proportions(counts: Tensor) -> Tensor:
    """(n_k + a) / (n + K a), with the a that makes the counts likeliest (Dirichlet-multinomial).

    Counts that look like draws from equal proportions give equal proportions, and skewed counts
    are kept. The classes lie along the last axis.
    """
    counts = counts.double().unsqueeze(-2)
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
        shares = allowed * (counts + 1)
        counts = (shares / shares.sum(1, keepdim=True)).sum(0)
    return counts
