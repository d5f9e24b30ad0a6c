"""A prior over continuous outputs, learnt from targets that need belong to no row."""

import math
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from semiprior.errors import DataError
from semiprior.inference.shapes import widened
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.priors.prior import Prior


class OutputPrior(Prior):
    """A mixture of Gaussians over the targets, each widened by a prediction's error.

    In regression θ is the output itself, so p(θ) is the distribution of the targets, and its
    relaxation adds normal noise. Each cluster of the targets gives one component.

    Args:
        targets: (rows, outputs).
        components: At most this many; there are at least five rows to each, on average.
        noise: The deviation of the error, in the targets' units.

    >>> prior = OutputPrior(torch.zeros(1, 1), noise=1.0)
    >>> prior.log_prob(torch.zeros(1)).exp()
    tensor(0.3989)
    """

    means: Tensor
    whitening: Tensor
    log_scales: Tensor

    @torch_defaults()
    def __init__(self, targets: Any, components: int = 20, noise: float = 0.3) -> None:
        super().__init__()
        sample = np.asarray(targets, np.float64)
        if sample.ndim != 2 or not sample.size or not np.isfinite(sample).all() or not noise > 0:
            raise DataError("expected finite targets shaped (rows, outputs), and a positive noise.")
        count = max(1, min(components, len(sample) // 5, len(np.unique(sample, axis=0))))
        clusters = KMeans(count, random_state=0).fit_predict(sample)
        groups = [torch.tensor(sample[clusters == cluster]) for cluster in np.unique(clusters)]
        identity = torch.eye(sample.shape[1], dtype=torch.float64)
        covariances = [group.T.cov(correction=0) + noise**2 * identity for group in groups]
        roots = torch.linalg.cholesky(torch.stack(covariances))
        shares = torch.tensor([len(group) / len(sample) for group in groups], dtype=torch.float64)
        volumes = (roots.diagonal(0, 1, 2) * math.sqrt(2 * math.pi)).log().sum(1)
        self.register_buffer("means", torch.stack([group.mean(0) for group in groups]))
        self.register_buffer("whitening", torch.linalg.inv(roots))
        self.register_buffer("log_scales", shares.log() - volumes)

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        """Here `logits` are the outputs, shaped (..., outputs)."""
        outputs = widened(logits)
        if outputs.shape[-1] != self.means.shape[1]:
            raise DataError(f"expected {self.means.shape[1]} outputs, not {outputs.shape[-1]}.")
        gaps = outputs.unsqueeze(-2) - self.means.to(outputs)
        whitened = torch.einsum("kij,...kj->...ki", self.whitening.to(outputs), gaps)
        terms = self.log_scales.to(outputs) - whitened.square().sum(-1) / 2
        return terms.logsumexp(-1).to(logits.dtype)
