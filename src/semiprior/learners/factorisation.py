"""Knowledge-base completion: a factorisation of a table whose rows are pairs of entities."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.entities import EntityIndex
from semiprior.features.kinds import TableFeatures
from semiprior.learners.learner import on_supervised_rows
from semiprior.models.factors import FactorModel
from semiprior.training.loop import Schedule, train
from semiprior.training.method import Method
from semiprior.training.run import Run

_SIZE, _RANK = 16, 128
_SCHEDULE = Schedule(
    labelled_batch=512, learning_rate=0.04, weight_decay=0.15, averaging=0.9, cooling=0.5
)
_EPOCHS, _FEWEST_STEPS = 40, 400
# Of normal priors: on an entity's vector, and on the weights of the other columns.
_PRECISION, _COLUMN_PRECISION = 1.5, 10.0
_SECONDS_PER_STEP, _SECONDS_PER_WEIGHT, _SECONDS_PER_EDGE = 3e-3, 5e-9, 6e-7


@dataclass(frozen=True)
class Factorisation:
    """Trains a `FactorModel` on the likelihood under the rules.

    A normal prior on each entity's vector, with noise on it, is variational inference with a fixed
    variance. So an entity with few rows stays near the average one.
    """

    name: str = "factorisation"
    most_steps: int = 2000

    def cost(self, data: Dataset) -> float | None:
        if not isinstance(data.x, TableFeatures) or data.x.entities is None:
            return None
        weights = _SIZE * len(data.x.entities.entities)
        step = _SECONDS_PER_WEIGHT * weights + _SECONDS_PER_EDGE * data.rules.edges
        return self._steps(data) * (_SECONDS_PER_STEP + step)

    @on_supervised_rows
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.x, TableFeatures) and data.x.entities is not None
        rows = data.x.for_models(torch.arange(len(data)))[:, : len(data.x.entities.numbering)]
        model, objective = _untrained(data, data.x.entities, rows), Method().objective(data)
        likelihood = objective.loss

        def loss(*batch: Any) -> Tensor:
            columns = model.gates.square().sum() + model.by_column.square().sum()
            penalty = _PRECISION * model.vectors.square().sum() + _COLUMN_PRECISION * columns
            return likelihood(*batch) + penalty / (2 * len(data))

        return train(
            model,
            replace(objective, features=rows, loss=loss, gradients=None),
            replace(_SCHEDULE, steps=self._steps(data)),
            nn.Identity(),
            run,
            seeds=run.title(self.name),
            entry=run.entry(self.name),
        )

    def _steps(self, data: Dataset) -> int:
        steps = _EPOCHS * len(data.supervised) // _SCHEDULE.labelled_batch
        return min(max(steps, _FEWEST_STEPS), self.most_steps)


def _untrained(data: Dataset, index: EntityIndex, rows: Tensor) -> FactorModel:
    """An entity that no labelled row names counts as unknown."""
    named = index.entities[(rows @ index.numbering).long()]
    entities = index.entities * torch.isin(index.entities, named)
    kept, entities = entities.unique(return_inverse=True)
    sizes = len(index.numbering), len(entities), len(kept), len(index.others)
    model = FactorModel(*sizes, _SIZE, _RANK, data.space.width)
    model.numbering, model.entities, model.others = index.numbering, entities, index.others
    model.base = data.base_logits.clone()
    model.randomise()
    return model
