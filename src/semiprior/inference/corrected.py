"""The label space for logits that were not fitted here."""

from torch import Tensor

from semiprior.inference.factored import Factored


class Corrected(Factored):
    """Under blocks, its marginals come from messages, which are nearer the true ones.

    An estimator trains on the blocks' own marginals, which are the gradient of its loss.
    """

    def reported_marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        return self.evaluator.beliefs(logits, known)
