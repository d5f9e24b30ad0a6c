"""From X to a fitted network's outputs."""

import copy
import inspect
from operator import attrgetter
from typing import Any

import numpy as np
from torch import Tensor, nn

from semiprior.features.embeddings import Embedder
from semiprior.features.encoder import Encoder
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.models.ensemble import Ensemble
from semiprior.training.distributed import is_first_process
from semiprior.training.loop import outputs_of


def fitted(path: str) -> Any:
    """An attribute that stands for a part of the fitted state, and is missing until that is."""
    return property(attrgetter(path), doc="")


class NetworkUser:
    network: nn.Module | None
    verbose: bool
    device: str

    encoder_: Encoder
    network_: Ensemble
    features_ = fitted("encoder_.features")

    def __init_subclass__(cls, **options: Any) -> None:
        """Every public method runs under torch's defaults, whatever the caller's are."""
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, torch_defaults()(method))
        super().__init_subclass__(**options)

    @torch_defaults()
    def encoded(self, X: Any, rows: np.ndarray | None = None) -> Tensor:
        """X, or the `rows` of it, as the network takes it."""
        return self.encoder_.encode(X, rows, self._embedder)

    @property
    def _embedder(self) -> Embedder:
        return Embedder(self.device, self.verbose and is_first_process())

    def checked_features(self, X: Any) -> Tensor:
        """X as `encoded` gives it, with a warning for each column that looks wrong."""
        self._check_fitted()
        features = self.encoded(X)
        self.encoder_.warn_of_surprises(X, features)
        return features

    def _outputs(self, features: Tensor) -> Tensor:
        if self.features_ is None or self.network is not None:
            return outputs_of(self.network_, features)
        # In float32, a row's result would depend a little on the rows that come with it.
        return outputs_of(copy.deepcopy(self.network_).double(), features.double())

    def _check_fitted(self) -> None:
        """Only an estimator can be without its network."""
