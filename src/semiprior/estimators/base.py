"""What the estimators with a network share: reading X, seeding, and storing the network."""

import copy
import inspect
from abc import ABC, abstractmethod
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from semiprior.data.features.embeddings import Embedder
from semiprior.data.features.encoder import Encoder
from semiprior.estimators.members import describe_members, restore_ensemble
from semiprior.estimators.model_file import FORMAT, describe_encoder, restore_encoder
from semiprior.files import StrPath
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.models.ensemble import Ensemble
from semiprior.progress import Progress
from semiprior.tensor_file import Description, write_tensors
from semiprior.training.distributed import Processes, is_first_process
from semiprior.training.loop import Augment, outputs_of
from semiprior.training.run import Run


def fitted(path: str) -> Any:
    """An attribute that stands for a part of the fitted state, and is missing until that is."""
    return property(attrgetter(path), doc="")


class NetworkEstimator(BaseEstimator, ABC):
    kind: ClassVar[str]  # its name in a model file

    network: nn.Module | None
    augment: Augment | None
    steps: int | None
    random_state: Any
    verbose: bool
    device: str

    encoder_: Encoder
    network_: Ensemble
    features_ = fitted("encoder_.features")
    n_features_in_ = fitted("encoder_.count")
    row_shape_ = fitted("encoder_.row_shape")

    def __init_subclass__(cls, **options: Any) -> None:
        """Every public method runs under torch's defaults, whatever the caller's are."""
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, torch_defaults()(method))
        super().__init_subclass__(**options)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.encoder_.names:
            raise AttributeError(
                "X had no names for its columns, so there is no feature_names_in_."
            )
        return np.array(self.encoder_.names, object)

    @torch_defaults()
    def encoded(self, X: Any, rows: np.ndarray | None = None) -> Tensor:
        """X, or the `rows` of it, as the network takes it."""
        return self.encoder_.encode(X, rows, self._embedder)

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one file, whole or not at all. `semiprior.load` reads it."""
        check_is_fitted(self, "network_")
        description = {
            "kind": self.kind,
            "parameters": self._plain_parameters(),
            **describe_encoder(self.encoder_),
            "members": describe_members(self.network_),
        }
        if is_first_process():
            write_tensors(path, FORMAT, description | self._describe(), self.network_.state_dict())

    @classmethod
    def restore(
        cls, description: Description, tensors: dict[str, Tensor], network: nn.Module | None
    ) -> Self:
        model = cls(**description["parameters"])
        model.network = network
        ensemble = restore_ensemble(description["members"], tensors, network)
        model._restore(description, restore_encoder(description, cls.__name__), ensemble)
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = True
        return tags

    @abstractmethod
    def _describe(self) -> Description: ...

    @abstractmethod
    def _restore(self, description: Description, encoder: Encoder, network: Ensemble) -> None: ...

    def _plain_parameters(self) -> dict[str, Any]:
        """Those that say what the model is, rather than where and how loudly it was fitted."""
        parameters = self.get_params(deep=False).items()
        plain = {k: v for k, v in parameters if isinstance(v, str | int | float | list | tuple)}
        return {k: v for k, v in plain.items() if k not in ("device", "verbose", "rules")}

    def _new_run(self) -> Run:
        if self.steps is not None and self.steps < 1:
            raise ValueError(f"`steps` must be at least 1, not {self.steps}.")
        processes = Processes(self.device)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        progress = Progress("Training", 1, show=self.verbose and is_first_process())
        return Run(processes.agreed(seed), processes, progress=progress)

    @property
    def _embedder(self) -> Embedder:
        return Embedder(self.device, self.verbose and is_first_process())

    def _outputs(self, X: Any) -> Tensor:
        check_is_fitted(self, "network_")
        features = self.encoded(X)
        self.encoder_.warn_of_surprises(X, features)
        if self.features_ is None or self.network is not None:
            return outputs_of(self.network_, features)
        # In float32, a row's result would depend a little on the rows that come with it.
        return outputs_of(copy.deepcopy(self.network_).double(), features.double())
