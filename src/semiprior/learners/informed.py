"""Weakly supervised learners, which use the hints."""

from dataclasses import dataclass

import torch
from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.learners.learner import Learner, fit_seeded
from semiprior.models.ensemble import Ensemble
from semiprior.models.mlp import Perceptron
from semiprior.training.run import Run
from semiprior.weak.descriptions import initial_prototypes
from semiprior.weak.informed import as_if_informed, informed, pooled_hints
from semiprior.weak.prototypes import TEMPERATURE


@dataclass(frozen=True)
class WeaklySupervised:
    """Any learner, on rows whose missing labels are the label model's soft labels.

    Attributes:
        plain: The same learner under its own name. It is fitted instead if no label is missing.
    """

    learner: Learner
    plain: Learner | None = None

    @property
    def name(self) -> str:
        return self.learner.name

    def cost(self, data: Dataset) -> float | None:
        return self.learner.cost(as_if_informed(data))

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        if self.plain and not len(data.unlabelled):
            return fit_seeded(self.plain, data, run)
        return self.learner.fit(informed(data), run)


@dataclass(frozen=True)
class NearestName:
    """A nearest-centroid classifier, by the cosine to a value's descriptions and labelled rows.

    Without it, the verdict would credit the unlabelled rows with what the names add.
    """

    name: str = "nearest name"

    def cost(self, data: Dataset) -> float | None:
        return 0.0 if isinstance(data.x, TableFeatures) and data.hints.descriptions else None

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        part = data.labelled_part
        return part.once(self, lambda: self._model(part))

    @torch.no_grad()
    def _model(self, data: Dataset) -> nn.Module:
        assert data.hints.descriptions is not None
        columns = data.hints.descriptions.columns
        starts = initial_prototypes(data, pooled_hints(data).reliability)
        model = Perceptron([data.x.values.shape[1], data.space.width])
        weight, _ = (each.zero_() for each in model.parameters())
        weight[:, columns] = data.space.layout.logits(starts.T).T / TEMPERATURE
        length = torch.full(weight.shape[1:], len(columns) ** -0.5)
        return Ensemble.around(model, length)


def unwrapped(learner: Learner) -> Learner:
    return learner.learner if isinstance(learner, WeaklySupervised) else learner
