"""Opening a model file as the estimator that wrote it."""

from typing import Any

from torch import nn

from semiprior.errors import ModelFileError, TooHardError
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.estimators.model_file import FORMAT, migrated
from semiprior.estimators.regressor import SemiSupervisedRegressor
from semiprior.estimators.tagger import SemiSupervisedTagger
from semiprior.files import StrPath
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.tensor_file import read_tensors

_KINDS: dict[str, Any] = {
    SemiSupervisedClassifier.kind: SemiSupervisedClassifier,
    SemiSupervisedRegressor.kind: SemiSupervisedRegressor,
    SemiSupervisedTagger.kind: SemiSupervisedTagger,
}


@torch_defaults()
def load(path: StrPath, *, network: nn.Module | None = None) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    A model that was trained with your own `network` needs one of the same shape here.
    """
    version, description, tensors = read_tensors(path, FORMAT)
    try:
        return _KINDS[description["kind"]].restore(migrated(version, description), tensors, network)
    except (ModelFileError, TooHardError) as error:
        raise ModelFileError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        if network is not None:
            raise ModelFileError(f"{path}: the weights do not fit this network: {error}") from error
        raise FORMAT.damaged(path, error) from error
