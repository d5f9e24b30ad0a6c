"""Opening a model file as the estimator that wrote it."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

import semiprior
from semiprior.errors import ModelFileError, TooHardError
from semiprior.estimators.answering import StoredClassifier
from semiprior.estimators.model_file import FORMAT, migrated
from semiprior.files import StrPath
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.tensor_file import Description, read_tensors

# By their public names, so that only the one that a file needs is imported.
_KINDS = {
    "classifier": "SemiSupervisedClassifier",
    "regressor": "SemiSupervisedRegressor",
    "tagger": "SemiSupervisedTagger",
}


def load(path: StrPath, *, network: nn.Module | None = None) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    A model that was trained with your own `network` needs one of the same shape here.
    """
    return _opened(path, _estimator, network)


def load_to_predict(path: StrPath) -> Any:
    """Like `load`, but quicker for a classifier, which can then only answer."""

    def build(description: Description, tensors: dict[str, Tensor], network: None) -> Any:
        if description["kind"] == StoredClassifier.kind:
            return StoredClassifier(description, tensors)
        return _estimator(description, tensors, network)

    return _opened(path, build, None)


def _estimator(description: Description, tensors: dict[str, Tensor], network: Any) -> Any:
    return getattr(semiprior, _KINDS[description["kind"]]).restore(description, tensors, network)


@torch_defaults()
def _opened(path: StrPath, build: Callable[..., Any], network: nn.Module | None) -> Any:
    version, description, tensors = read_tensors(path, FORMAT)
    try:
        return build(migrated(version, description), tensors, network)
    except (ModelFileError, TooHardError) as error:
        raise ModelFileError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        if network is not None:
            raise ModelFileError(f"{path}: the weights do not fit this network: {error}") from error
        raise FORMAT.damaged(path, error) from error
