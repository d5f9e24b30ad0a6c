"""Soft labels from the label model."""

from dataclasses import dataclass, replace

from torch import Tensor

from semiprior.evidence.evidence import Evidence
from semiprior.inference.constant import sent
from semiprior.inference.label_space import Belief, LabelSpace


@dataclass(frozen=True)
class SoftLabels(Evidence):
    """The label model's output: a target for each row, which counts where `has_target`, and π.

    They allow for π and the features already, so they replace a belief rather than update it.
    """

    targets: Tensor
    has_target: Tensor
    mean: Tensor

    def covers(self, rows: Tensor) -> Tensor:
        return self.has_target[rows]

    def log_likelihood(self, belief: Belief, rows: Tensor) -> Tensor:
        """Minus the cross-entropy from the soft labels."""
        targets = sent(self.targets[rows], belief.scores.device)
        return (belief.scores * targets).sum(1) - belief.space.log_partition(belief)

    def aims(self, space: LabelSpace, rows: Tensor) -> Tensor:
        return space.marginals(self.targets[rows])

    def take(self, rows: Tensor) -> "SoftLabels":
        return replace(self, targets=self.targets[rows], has_target=self.has_target[rows])

    def update(self, space: LabelSpace, targets: Tensor, inputs: Tensor, rows: Tensor) -> Tensor:
        return sent(self.targets[rows], targets.device)

    def proportions(self, space: LabelSpace, so_far: Tensor) -> Tensor:
        return self.mean
