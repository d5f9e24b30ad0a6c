"""What the hints come to, once they are weighed and pooled."""

from dataclasses import dataclass, replace

from torch import Tensor

from semiprior.evidence.evidence import Evidence
from semiprior.inference.label_space import Belief, LabelSpace


@dataclass(frozen=True)
class Guesses(Evidence):
    """A target for each row, which counts where `is_guessed`, and π.

    They allow for π and the features already, so they replace a belief rather than update it.
    """

    targets: Tensor
    is_guessed: Tensor
    mean: Tensor

    def covers(self, rows: Tensor) -> Tensor:
        return self.is_guessed[rows]

    def log_likelihood(self, belief: Belief, rows: Tensor) -> Tensor:
        """That of a label drawn from the guess, on average."""
        return (belief.scores * self.targets[rows]).sum(1) - belief.space.log_partition(belief)

    def take(self, rows: Tensor) -> "Guesses":
        return replace(self, targets=self.targets[rows], is_guessed=self.is_guessed[rows])

    def update(self, space: LabelSpace, targets: Tensor, inputs: Tensor, rows: Tensor) -> Tensor:
        return self.targets[rows]

    def proportions(self, space: LabelSpace, so_far: Tensor) -> Tensor:
        return self.mean
