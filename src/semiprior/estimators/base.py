"""What the estimators with a network share: reading X, seeding, and storing the network."""

import copy
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from semiprior.errors import DataError, ModelFileError
from semiprior.estimators.features import Category, Feature, Number, encode_features, learn_features
from semiprior.estimators.model_file import Description, write_model
from semiprior.files import StrPath
from semiprior.training.fitting import Plan
from semiprior.training.loop import Augment
from semiprior.training.networks import Ensemble, Perceptron

_FEATURE_KINDS = {"Number": Number, "Category": Category}


class NetworkEstimator(BaseEstimator):
    kind: ClassVar[str]  # its name in a model file

    network: nn.Module | None
    augment: Augment | None
    steps: int | None
    random_state: Any
    verbose: bool

    # None where X goes to the user's network as it is.
    features_: list[Feature] | None
    feature_names_in_: np.ndarray
    network_: Ensemble

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one file, whole or not at all. `semiprior.load` reads it."""
        check_is_fitted(self, "network_")
        plain = str | int | float | None
        parameters = {k: v for k, v in self.get_params(deep=False).items() if isinstance(v, plain)}
        members = [
            member.sizes if self.network is None else None for member in self.network_.members
        ]
        description = {
            "kind": self.kind,
            "parameters": parameters,
            "features": [(type(each).__name__, asdict(each)) for each in self.features_ or []],
            "feature_count": self.n_features_in_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
            "members": members,
        }
        write_model(path, description | self._describe(), self.network_.state_dict())

    @classmethod
    def restore(
        cls, description: Description, tensors: dict[str, Tensor], network: nn.Module | None
    ) -> Self:
        sizes = description["members"]
        if None in sizes and network is None:
            raise ModelFileError(
                "the model was trained with a network of your own, and the file holds only its "
                "weights. Pass one like it: semiprior.load(path, network=...)."
            )
        model = cls(**description["parameters"])
        model.network = network if None in sizes else None
        with torch.random.fork_rng([]):
            members: list = [Perceptron(each) if each else copy.deepcopy(network) for each in sizes]
        model.network_ = Ensemble(members).eval().requires_grad_(False)
        model.network_.load_state_dict(tensors)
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

    def _plan(self, default_augment: Augment | None = None) -> Plan:
        if self.steps is not None and self.steps < 1:
            raise ValueError(f"`steps` must be at least 1, not {self.steps}.")
        return Plan(self.network, self.augment or default_augment, self.steps, self.verbose)

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Seed torch for the user's network and augmentation too, and put its state back after."""
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.manual_seed(seed)
            yield

    def _learn_features(
        self, X: Any, labels: Collection[str] = (), categorical: Collection[str] = ()
    ) -> None:
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if self.network is not None and not isinstance(X, pd.DataFrame):
            self.features_, self.n_features_in_ = None, int(np.prod(_dense(X).shape[1:]))
            return
        frame = _frame(X)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            frame = frame.drop(columns=list(labels), errors="ignore")
            self.feature_names_in_ = np.array(frame.columns, object)
        self.features_ = learn_features(frame, categorical)
        self.n_features_in_ = frame.shape[1]

    def _table(self, X: Any) -> pd.DataFrame:
        """X under the names it was fitted with. A tensor for the user's network has no columns."""
        if self.features_ is None:
            return pd.DataFrame(index=range(len(_dense(X))))
        frame = _frame(X)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise DataError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis([feature.name for feature in self.features_], axis=1)

    def _features(self, X: Any) -> Tensor:
        if self.features_ is not None:
            return torch.from_numpy(encode_features(self.features_, self._table(X)))
        features = torch.tensor(_dense(X), dtype=torch.float32)
        if not features.isfinite().all():
            raise DataError("X has NaN or infinity. Fill them in, or pass a data frame.")
        return features


def _dense(X: Any) -> np.ndarray:
    if isinstance(X, Tensor):
        return X.numpy(force=True)
    array = X.toarray() if scipy.sparse.issparse(X) else np.asarray(X)
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported.")
    return array


def _frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        frame = X.rename(columns=str)
        for name in frame.columns[frame.columns.duplicated()]:
            raise DataError(f"two columns of X are called `{name}`. Rename one.")
        return frame
    array = _dense(X)
    if array.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns, but has shape {array.shape}. Reshape your "
            "data, or pass a `network` that reads this shape."
        )
    if not array.shape[1]:
        raise DataError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    return pd.DataFrame(array).rename(columns=str)
