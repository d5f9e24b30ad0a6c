"""What the estimators with a network share: reading X, seeding, and storing the network."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from semiprior.estimators.members import describe_members, restore_ensemble
from semiprior.estimators.model_file import FORMAT, describe_encoder, restore_encoder
from semiprior.estimators.outputs import NetworkUser, fitted
from semiprior.features.encoder import Encoder
from semiprior.files import StrPath
from semiprior.models.ensemble import Ensemble
from semiprior.progress import Progress
from semiprior.tensor_file import Description, write_tensors
from semiprior.training.distributed import Processes, is_first_process
from semiprior.training.loop import Augment
from semiprior.training.run import Run, seed_from


class NetworkEstimator(NetworkUser, BaseEstimator, ABC):
    kind: ClassVar[str]  # its name in a model file

    augment: Augment | None
    steps: int | None
    random_state: Any

    n_features_in_ = fitted("encoder_.count")
    row_shape_ = fitted("encoder_.row_shape")

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.encoder_.names:
            raise AttributeError(
                "X had no names for its columns, so there is no feature_names_in_."
            )
        return np.array(self.encoder_.names, object)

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

    def _check_fitted(self) -> None:
        check_is_fitted(self, "network_")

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
        seed = seed_from(self.random_state)
        progress = Progress("Training", 1, show=self.verbose and is_first_process())
        return Run(processes.agreed(seed), processes, progress=progress)
