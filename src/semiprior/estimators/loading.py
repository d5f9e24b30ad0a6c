"""Opening a model file as the estimator that wrote it."""

from typing import Any

from torch import nn

import semiprior
from semiprior.estimators.predictor import StoredClassifier
from semiprior.files import StrPath
from semiprior.persist.model_file import read_model


def load(path: StrPath, *, network: nn.Module | None = None) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    A model that was trained with your own `network` needs one of the same shape here.
    """
    return _estimator(*read_model(path, network), network)


def load_to_predict(path: StrPath) -> Any:
    """Like `load`, but quicker for a classifier, which can then only predict."""
    model, parameters = read_model(path)
    if model.kind == "classifier":
        return StoredClassifier(model, parameters)
    return _estimator(model, parameters, None)


def _estimator(model: Any, parameters: dict[str, Any], network: nn.Module | None) -> Any:
    own: dict[str, Any] = {} if network is None else {"network": network}
    if model.kind == "classifier":
        rules = model.schema.rules if model.schema.declares_values else None
        own |= {"rules": rules, "costs": model.decision_rule.goal.costs}
    elif model.kind == "regressor":
        own |= {"rules": model.rules}
    # By its public name, so that only the estimator that the file needs is imported.
    estimator = getattr(semiprior, f"SemiSupervised{model.kind.title()}")(**parameters, **own)
    estimator.model_ = model
    return estimator
