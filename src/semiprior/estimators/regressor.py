"""Regression, the last cell of Table 1."""

from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from torch import Tensor, nn

from semiprior.data.duplicates import distinct_rows
from semiprior.errors import DataError
from semiprior.estimators.base import NetworkEstimator
from semiprior.features.concealing import concealing
from semiprior.features.encoder import Encoder
from semiprior.features.numbers import Number
from semiprior.features.recognition import Recogniser
from semiprior.inference.constant import sent
from semiprior.io.numerals import typed_numbers
from semiprior.learners.network import FEWEST_STEPS, checked_copy, default_steps
from semiprior.models.ensemble import Ensemble
from semiprior.models.mlp import Perceptron
from semiprior.priors.output import OutputPrior
from semiprior.tensor_file import Description
from semiprior.training.augmentation import Noise
from semiprior.training.loop import Augment, Objective, Schedule, train
from semiprior.training.run import Run

_INPUT_NOISE = 0.1
_HIDDEN = (256, 256)
_FEWEST_STEPS = 120


class SemiSupervisedRegressor(RegressorMixin, NetworkEstimator):
    """Eq. 7 for continuous outputs: a normal likelihood, and an `OutputPrior` on unlabelled rows.

    The prior draws predictions towards outputs that look like real targets. That need not lower
    the squared error, which a blurred average minimises.

    Args:
        weight: The prior's weight w_u. With 0, only the labelled rows count.
        components: The size of the prior's mixture.
        noise: The deviation of a prediction's error, as a share of its target's deviation.
        network, augment, steps, random_state, verbose, device: As for `SemiSupervisedClassifier`.
            The network predicts standardised targets: each has its own centre and scale.
    """

    kind = "regressor"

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

    def fit(self, X: Any, y: Any, target_sample: Any = None) -> Self:
        """In `y`, NaN is unknown. `target_sample` holds more targets, which belong to no row."""
        self.target_names_ = list(map(str, y.columns)) if isinstance(y, pd.DataFrame) else []
        self.encoder_ = self._encoder(X)
        features, targets = self.encoded(X), self._targets(y, "y")
        none = torch.zeros(0, dtype=torch.long)
        distinct = distinct_rows(features, self.encoder_, none, none)
        self.encoder_ = concealing(self.encoder_, X, distinct.numpy())
        self.target_shape_ = list(np.asarray(y).shape[1:])
        if len(targets) != len(features):
            raise DataError(f"X has {len(features)} rows, but y has {len(targets)}.")
        if np.isnan(targets).all():
            raise DataError("no row is labelled. Fill in y for some rows.")
        for at in np.flatnonzero(np.isnan(targets).all(axis=0)):
            name = self.target_names_[at] if self.target_names_ else f"y[:, {at}]"
            raise DataError(f"no row is labelled in `{name}`. Fill in some, or leave it out.")
        sample = targets
        if target_sample is not None:
            unpaired = self._targets(target_sample, "target_sample")
            if unpaired.shape[1] != targets.shape[1]:
                raise DataError(f"`target_sample` must have {targets.shape[1]} outputs, like y.")
            sample = np.vstack([targets, unpaired])
        self.centre_, self.scale_ = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
        # A constant target keeps its scale of 0, and so is predicted exactly.
        divisor = np.where(self.scale_ > 0, self.scale_, 1)
        standard = torch.tensor((targets - self.centre_) / divisor, dtype=torch.float32)
        whole = (_imputed(sample) - self.centre_) / divisor
        prior = OutputPrior(whole, self.components, self.noise)
        with self._new_run().started() as run:
            objective = self._lesson(features, standard, prior)
            self.network_ = self._train(objective, targets.shape[1], run)
        return self

    def predict(self, X: Any) -> Any:
        """Outputs shaped like `y`."""
        outputs = self._outputs(self.checked_features(X)).double().numpy()
        outputs = (outputs * self.scale_ + self.centre_).reshape(len(outputs), *self.target_shape_)
        if self.target_names_:
            return pd.DataFrame(outputs, self.encoder_.table(X).index, self.target_names_)
        return outputs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean of the targets' R², each on the rows where it is known."""
        targets, outputs = self._targets(y, "y"), self._targets(self.predict(X), "outputs")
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

    def _encoder(self, X: Any) -> Encoder:
        owner, is_own = type(self).__name__, self.network is not None
        if is_own and not isinstance(X, pd.DataFrame):
            return Encoder.for_array(X, owner)
        return Encoder.for_table(X, owner, has_own_network=is_own, labels=self.target_names_)

    def _train(self, objective: Objective, width: int, run: Run) -> Ensemble:
        run.reseed("network")
        network: nn.Module
        if self.network is None:
            network = Perceptron([objective.features.shape[1], *_HIDDEN, width])
        else:
            network = checked_copy(self.network, objective.features, width)
        noise = self.augment or Noise(_INPUT_NOISE if self.network is None else 0.0)
        fewest = min(max(len(objective.features), _FEWEST_STEPS), FEWEST_STEPS)
        schedule = Schedule(self.steps or default_steps(len(objective.labelled), fewest))
        trained = train(network, objective, schedule, noise, run, seeds="network", entry="network")
        return Ensemble([trained], torch.ones(1), torch.ones(()), torch.zeros(width))

    def _lesson(self, features: Tensor, targets: Tensor, prior: OutputPrior) -> Objective:
        is_known, filled = ~targets.isnan(), targets.nan_to_num()
        labelled = is_known.any(1).nonzero()[:, 0]

        def loss(ours: Tensor, at: Tensor, theirs: Tensor, _: Tensor, share: float) -> Tensor:
            wanted, counts = sent(filled[at], ours.device), sent(is_known[at], ours.device)
            errors = (ours - wanted) * counts / self.noise
            of_labelled = errors.square().sum(1).mean() / 2
            if not share:
                return of_labelled
            return of_labelled - share * self.weight * prior.log_prob(theirs).mean()

        unlabelled = (~is_known.all(1) & bool(self.weight)).nonzero()[:, 0]
        return Objective(features, labelled, unlabelled, loss, memory=prior)

    def _targets(self, given: Any, name: str) -> np.ndarray:
        if given is None:
            raise DataError("fitting requires y to be passed, but the target y is None.")
        if isinstance(given, pd.DataFrame) and self.target_names_:
            given = given.rename(columns=str).reindex(columns=self.target_names_)
        if isinstance(given, pd.DataFrame | pd.Series):
            columns = pd.DataFrame(given).rename(columns=str).items()
            given = np.transpose([_numbers(cells) for _, cells in columns])
        targets = np.asarray(given, np.float64)
        if not targets.ndim or not targets.size or np.isinf(targets).any():
            raise DataError(f"`{name}` must have a row of finite numbers or NaN for each target.")
        return targets.reshape(len(targets), -1)

    def _describe(self) -> Description:
        return {
            "targets": {
                "names": self.target_names_,
                "shape": self.target_shape_,
                "centre": self.centre_.tolist(),
                "scale": self.scale_.tolist(),
            }
        }

    def _restore(self, description: Description, encoder: Encoder, network: Ensemble) -> None:
        self.encoder_, self.network_ = encoder, network
        targets = description["targets"]
        self.target_names_, self.target_shape_ = targets["names"], targets["shape"]
        # Up to version 2, the targets shared one scale.
        self.centre_, self.scale_ = np.array(targets["centre"]), np.array(targets["scale"])


def _numbers(cells: pd.Series) -> np.ndarray:
    """A column as floats. Text such as `$1,250` is read as it is in a feature."""
    if (typed := typed_numbers(cells)) is not None:
        return typed
    frame, name = cells.to_frame(), str(cells.name)
    return Number(name, 0, 1, False, Recogniser(frame).figures(name)).values(frame)


def _imputed(sample: np.ndarray) -> np.ndarray:
    """The rows that have some target, with their gaps filled by random hot-deck imputation.

    Each target keeps its distribution. The complete rows alone may be few, or unlike the rest.
    """
    filled, generator = sample[~np.isnan(sample).all(axis=1)], np.random.default_rng(0)
    for column in filled.T:
        is_gap = np.isnan(column)
        column[is_gap] = generator.choice(column[~is_gap], is_gap.sum())
    return filled
