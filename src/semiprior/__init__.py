"""Semi-supervised learning through a prior over a model's predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semiprior.circuits.budget import Budget
    from semiprior.errors import DataError, ModelFileError, RulesError, SemipriorError
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.estimators.loading import load
    from semiprior.priors.posterior import Posterior
    from semiprior.priors.rule import RulePrior
    from semiprior.rules import Rules

__version__ = "0.1.0"

__all__ = [
    "Budget",
    "DataError",
    "ModelFileError",
    "Posterior",
    "RulePrior",
    "Rules",
    "RulesError",
    "SemiSupervisedClassifier",
    "SemipriorError",
    "load",
]

# Names load on first use, so that importing the package costs neither torch nor numba.
_HOMES = {
    "Budget": "circuits.budget",
    "DataError": "errors",
    "ModelFileError": "errors",
    "Posterior": "priors.posterior",
    "RulePrior": "priors.rule",
    "Rules": "rules",
    "RulesError": "errors",
    "SemiSupervisedClassifier": "estimators.classifier",
    "SemipriorError": "errors",
    "load": "estimators.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'semiprior' has no attribute {name!r}")
    return getattr(import_module(f"semiprior.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
