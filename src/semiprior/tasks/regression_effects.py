"""Explaining a regressor: the Shapley values of its predictions, and importances."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.attribution.background import Background
from semiprior.attribution.contributions import Contributions, Explainer
from semiprior.attribution.importance import (
    MOST_COLUMNS,
    Importance,
    affordable_rows,
    importances_of,
)
from semiprior.attribution.mixing import Mixer
from semiprior.attribution.shapley import Mask
from semiprior.inference.random_state import borrowed_random_state
from semiprior.tasks.fitted_regressor import FittedRegressor
from semiprior.training.loop import outputs_of

_SHUFFLED_ROWS = 4000
_OFFSET = 1000.0  # `importances_of` takes what is never negative


class RegressorExplainer:
    """Explains one target's prediction. A rule lapses where its input is the background's."""

    def __init__(self, model: FittedRegressor, device: str, *, is_own_network: bool) -> None:
        self._model, self._is_own = model, is_own_network
        self.mixer = _mixer(model)
        self.background = Background.of(self.mixer, model.summary)
        self._explainer = Explainer(self.mixer, self.background, device)

    @torch.no_grad()
    def explain(self, table: pd.DataFrame, encoded: Tensor, target: int) -> Iterator[Contributions]:
        network: torch.nn.Module = self._model.network
        if not self._is_own:  # one row does not repay loading numba
            network = self._model.compiled if len(table) > 1 else self._model.in_double
        inputs = _inputs(self._model)
        places = [self.mixer.columns.index(name) for name in inputs]

        def output(mixed: pd.DataFrame, features: Tensor, is_absent: Mask) -> np.ndarray:
            outputs = outputs_of(network, features if self._is_own else features.double())
            mixed = mixed[inputs].mask(is_absent[:, places])
            return self._model.predicted(mixed, outputs)[:, target]

        cells = self.mixer.cells(table)
        for row in range(len(table)):
            yield self._explainer.explain(cells[row : row + 1], encoded[row : row + 1], output)


@torch.no_grad()
def importances(
    model: FittedRegressor,
    table: pd.DataFrame,
    encoded: Callable[[Tensor], Tensor],
    distinct: np.ndarray,
) -> list[Importance]:
    """In the targets' standard deviations, on some of the `distinct` training rows."""
    mixer, form = _mixer(model), model.targets
    if model.encoder.features is None or len(mixer.columns) > MOST_COLUMNS:
        return []

    def moves(mixed: pd.DataFrame, features: Tensor) -> np.ndarray:
        predicted = model.predicted(mixed, outputs_of(model.network, features))
        standard = (predicted - form.centre) / np.maximum(form.scale, 1e-300)
        return _OFFSET + np.stack([-standard, standard], 2).reshape(len(standard), -1)

    rows = np.random.default_rng(0).permutation(distinct)
    rows = rows[: affordable_rows(len(mixer.columns), _SHUFFLED_ROWS)]
    ways = dict.fromkeys(model.names, ("falls", "rises"))
    with borrowed_random_state():  # the user's own network may draw
        found = importances_of(
            mixer, table.iloc[rows], encoded(torch.from_numpy(rows)), moves, ways
        )
    return [replace(x, direction=" ".join(x.direction.rsplit(" = ", 1))) for x in found]


def _inputs(model: FittedRegressor) -> list[str]:
    return rules.inputs if (rules := model.constraints.rules) else []


def _mixer(model: FittedRegressor) -> Mixer:
    return Mixer(model.encoder, _inputs(model))
