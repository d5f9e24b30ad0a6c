"""The rows that a model learns from."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from semiprior.logic.columns import UNKNOWN
from semiprior.priors.prior import Prior
from semiprior.rules import Rules

# The recipe keeps a probability for each row and each valid label.
_MOST_CLASSES = 2000
_MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Rows:
    """Features and assignments, and perhaps a sample of labels that belong to no row."""

    rules: Rules
    features: Tensor
    known: Tensor
    label_sample: Tensor | None = None

    def __len__(self) -> int:
        return len(self.known)

    @cached_property
    def model(self) -> Prior:
        """Gives the posterior, and has no opinion on θ."""
        return Prior(self.rules)

    @cached_property
    def _is_known(self) -> Tensor:
        return self.known[:, self.model.space.layout.label_columns] != UNKNOWN

    @cached_property
    def labelled(self) -> Tensor:
        """The rows with some label. A partly labelled row is in `unlabelled` too."""
        return self._is_known.any(1).nonzero()[:, 0]

    @cached_property
    def unlabelled(self) -> Tensor:
        return (~self._is_known.all(1)).nonzero()[:, 0]

    @cached_property
    def classes(self) -> Tensor | None:
        """The valid labels, extended, if they are few and the same for every row."""
        most = min(_MOST_CLASSES, _MOST_CELLS // len(self))
        valid = None if self.rules.inputs else self.rules.listed(most)
        return None if valid is None else torch.from_numpy(valid)
