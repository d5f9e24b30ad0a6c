"""The regressor: the last cell of the paper's Table 1."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from torch import nn

from semiprior.data.source import TableSource
from semiprior.errors import DataError
from semiprior.estimators.base import Estimator
from semiprior.estimators.predictor import NetworkUser
from semiprior.files import StrPath
from semiprior.learners.regression import RegressionNetwork
from semiprior.persist.checkpoint_file import CheckpointFile
from semiprior.tasks.fitted import FittedRegressor
from semiprior.tasks.regression import Regression, targets_from
from semiprior.training.loop import Augment


class SemiSupervisedRegressor(RegressorMixin, NetworkUser, Estimator):
    """Eq. 7 for continuous outputs: a normal likelihood, and an `OutputPrior` on unlabelled rows.

    The prior draws predictions towards outputs that look like real targets. That need not lower
    the squared error, which a blurred average minimises.

    Args:
        weight: The prior's weight w_u. With 0, only the labelled rows count.
        components: The size of the prior's mixture.
        noise: The deviation of a prediction's error, as a share of its target's deviation.
        network, augment, steps, random_state, verbose, device: As for `SemiSupervisedClassifier`.
            The network predicts standardised targets: each has its own centre and scale.

    Attributes:
        verdict_: The R² to expect on new rows, and what the unlabelled rows added.
    """

    model_: FittedRegressor

    def __init__(
        self,
        weight: float = 0.1,
        *,
        components: int = 20,
        noise: float = 0.3,
        network: nn.Module | None = None,
        augment: Augment | None = None,
        steps: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.weight = weight
        self.components = components
        self.noise = noise
        self.network = network
        self.augment = augment
        self.steps = steps
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def fit(
        self,
        X: Any,
        y: Any,
        target_sample: Any = None,
        *,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Fit to X. In `y`, NaN is unknown.

        Args:
            target_sample: More targets, which belong to no row.
            checkpoint, resume: As for `SemiSupervisedClassifier.fit`.
        """
        file, run = CheckpointFile(checkpoint, resume), self._new_run()
        settings = self.steps or 0, self.weight, self.components, self.noise
        learner = RegressionNetwork(*settings, self.network, self.augment)
        source = TableSource(X, y, label_sample=target_sample)
        return self._fit(Regression.of(source, learner, type(self).__name__), run, file)

    def predict(self, X: Any) -> Any:
        """Outputs shaped like `y`."""
        outputs, targets = (
            self._outputs(self.checked_features(X)).double().numpy(),
            self.model_.targets,
        )
        outputs = (outputs * targets.scale + targets.centre).reshape(len(outputs), *targets.shape)
        if targets.names:
            return pd.DataFrame(outputs, self.encoder_.table(X).index, targets.names)
        return outputs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean of the targets' R², each on the rows where it is known."""
        predicted, names = self.predict(X), self.model_.targets.names
        targets, outputs = targets_from(y, names, "y"), targets_from(predicted, names, "outputs")
        is_known = ~np.isnan(targets)
        if targets.shape != outputs.shape or is_known.sum(axis=0).max() < 2:
            raise DataError(f"y must have shape {outputs.shape}, and a target known in two rows.")
        weights = np.ones(len(targets)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(targets[known, at], outputs[known, at], sample_weight=weights[known])
            for at, known in enumerate(is_known.T)
            if known.sum() > 1
        ]
        return float(np.mean(scores))
