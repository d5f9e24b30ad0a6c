"""The rows that a model learns from."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from semiprior.circuits.evaluators.listed import ListedEvaluator
from semiprior.logic.columns import UNKNOWN
from semiprior.priors.prior import Prior
from semiprior.rules import Rules
from semiprior.training.proportions import shrunk_proportions, spread_counts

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

    @cached_property
    def _listed(self) -> ListedEvaluator:
        assert self.classes is not None
        return ListedEvaluator(self.rules.theory.columns, self.classes.numpy())

    def allowed_classes(self, known: Tensor) -> Tensor:
        """For each of these rows, which of `classes` agree with it."""
        return ~self._listed.disagrees(known)

    @cached_property
    def _sample(self) -> Tensor:
        return self.known[self.labelled] if self.label_sample is None else self.label_sample

    @cached_property
    def class_proportions(self) -> Tensor:
        """π over `classes`, from the label sample or else from the labelled rows."""
        return shrunk_proportions(spread_counts(self.allowed_classes(self._sample)))

    @cached_property
    def value_proportions(self) -> Tensor:
        """Likewise for each state of each label."""
        layout = self.model.space.layout
        return layout.per_label(shrunk_proportions, layout.one_hot(self._sample).sum(0))
