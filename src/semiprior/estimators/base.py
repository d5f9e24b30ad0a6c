"""What the estimators with a network share: reading X, seeding, and storing the network."""

import copy
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from semiprior.data.arrays import as_frame, dense
from semiprior.data.features import columns as encoding
from semiprior.data.features.embeddings import Embedded, Embedder
from semiprior.errors import DataError
from semiprior.estimators.members import describe_members, restore_ensemble
from semiprior.estimators.model_file import FORMAT
from semiprior.files import StrPath
from semiprior.models.ensemble import Ensemble
from semiprior.progress import Progress
from semiprior.tensor_file import Description, write_tensors
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.distributed import Processes, is_first_process
from semiprior.training.loop import Augment, Run, outputs_of

_FEATURE_KINDS = {"Number": encoding.Number, "Category": encoding.Category, "Embedded": Embedded}


def _natural(name: str) -> tuple[str, str]:
    """A sort key that puts x2 before x10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), name), name


class NetworkEstimator(BaseEstimator):
    kind: ClassVar[str]  # its name in a model file

    network: nn.Module | None
    augment: Augment | None
    steps: int | None
    random_state: Any
    verbose: bool
    device: str

    # None where X goes to the user's network as it is.
    features_: list[encoding.Feature] | None
    feature_names_in_: np.ndarray
    network_: Ensemble

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one file, whole or not at all. `semiprior.load` reads it."""
        check_is_fitted(self, "network_")
        description = {
            "kind": self.kind,
            "parameters": self._plain_parameters(),
            "features": [(type(each).__name__, asdict(each)) for each in self.features_ or []],
            "feature_count": self.n_features_in_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
            "row_shape": self.row_shape_,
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
        model.network_ = restore_ensemble(description["members"], tensors, network)
        model.row_shape_ = description["row_shape"]
        features = [_FEATURE_KINDS[kind](**fields) for kind, fields in description["features"]]
        model.features_ = features or None
        model.n_features_in_ = description["feature_count"]
        if description["feature_names"]:
            model.feature_names_in_ = np.array(description["feature_names"], object)
        model._restore(description)
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = True
        return tags

    def _describe(self) -> Description:
        raise NotImplementedError

    def _restore(self, description: Description) -> None:
        raise NotImplementedError

    def _plain_parameters(self) -> dict[str, Any]:
        """Those that say what the model is, rather than where and how loudly it was fitted."""
        parameters = self.get_params(deep=False).items()
        plain = {k: v for k, v in parameters if isinstance(v, str | int | float | list | tuple)}
        return {k: v for k, v in plain.items() if k not in ("device", "verbose", "rules")}

    def _start(self) -> tuple[Processes, int]:
        """The processes that share the fit, and its seed."""
        if self.steps is not None and self.steps < 1:
            raise ValueError(f"`steps` must be at least 1, not {self.steps}.")
        processes = Processes(self.device)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        return processes, processes.agreed(int(seed))

    @contextmanager
    def _running(
        self, processes: Processes, seed: int, checkpoint: Checkpoint | None = None
    ) -> Iterator[Run]:
        """Training seeds torch, for the user's network too. Its state is put back after."""
        progress = Progress("Training", 1, show=self.verbose and is_first_process())
        with torch.random.fork_rng([]), torch.enable_grad(), progress:
            yield Run(seed, processes, checkpoint or Checkpoint(), progress)

    def _learn_features(
        self,
        X: Any,
        labels: Collection[str] = (),
        categorical: Collection[str] = (),
        embedded: dict[str, Embedded] | None = None,
    ) -> None:
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if self._is_raw(X):
            self.row_shape_ = list(dense(X).shape[1:])
            self.features_, self.n_features_in_ = None, int(np.prod(self.row_shape_))
            return
        frame = as_frame(X)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            frame = frame.drop(columns=list(labels), errors="ignore")
            self.feature_names_in_ = np.array(frame.columns, object)
        self.features_ = encoding.learn_features(frame, categorical, embedded or {})
        if self.network is None and hasattr(self, "feature_names_in_"):
            # Random weights fall on columns by position, which must not decide the model.
            self.features_.sort(key=lambda feature: _natural(feature.name))
        self.n_features_in_, self.row_shape_ = frame.shape[1], [frame.shape[1]]

    def _is_raw(self, X: Any) -> bool:
        """Whether X goes to the network as it is."""
        return self.network is not None and not isinstance(X, pd.DataFrame)

    @property
    def _embedder(self) -> Embedder:
        return Embedder(self.device, self.verbose and is_first_process())

    def _table(self, X: Any) -> pd.DataFrame:
        """X under the names it was fitted with. A tensor for the user's network has no columns."""
        if self.features_ is None:
            return pd.DataFrame(index=range(len(dense(X))))
        frame = as_frame(X)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise DataError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        names = [feature.name for feature in self.features_]
        return frame.set_axis(getattr(self, "feature_names_in_", names), axis=1)

    def _outputs(self, X: Any) -> Tensor:
        check_is_fitted(self, "network_")
        features = self.encoded(X)
        if self.features_ is None or self.network is not None:
            return outputs_of(self.network_, features)
        # In float32, a row's result would depend a little on the rows that come with it.
        return outputs_of(copy.deepcopy(self.network_).double(), features.double())

    def encoded(self, X: Any, rows: np.ndarray | None = None) -> Tensor:
        """X, or the `rows` of it, as the network takes it."""
        if self.features_ is not None:
            numbers = encoding.encode_features(self.features_, self._table(X), rows, self._embedder)
            return torch.from_numpy(numbers)
        array = dense(X)
        if list(array.shape[1:]) != self.row_shape_:
            shapes = f"{array.shape[1:]}, but the model was fitted with {(*self.row_shape_,)}"
            raise DataError(f"a row of X has the shape {shapes}.")
        features = torch.tensor(array if rows is None else array[rows], dtype=torch.float32)
        if not features.isfinite().all():
            raise DataError("X has NaN or infinity. Fill them in, or pass a data frame.")
        return features
