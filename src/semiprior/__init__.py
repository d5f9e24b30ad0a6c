"""Semi-supervised learning through a prior over a model's predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semiprior.circuits.budget import Budget
    from semiprior.errors import DataError, ModelFileError, RulesError, SemipriorError
    from semiprior.estimators.abduction import complete
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.estimators.generative import GenerativeClassifier
    from semiprior.estimators.loading import load
    from semiprior.estimators.regressor import SemiSupervisedRegressor
    from semiprior.estimators.rule_learning import learn_rules
    from semiprior.logic.learning import LearnedRules
    from semiprior.priors.entropy import EntropyPrior
    from semiprior.priors.exclusion import ExclusionPrior
    from semiprior.priors.fuzzy import FuzzyPrior
    from semiprior.priors.gaussian import GaussianMixturePrior
    from semiprior.priors.learned import LearnedPrior
    from semiprior.priors.noise import NoisePrior
    from semiprior.priors.output import OutputPrior
    from semiprior.priors.posterior import Posterior
    from semiprior.priors.prior import Prior
    from semiprior.priors.pseudo_label import PseudoLabelPrior
    from semiprior.priors.relaxed import RelaxedPrior
    from semiprior.priors.renyi import RenyiPrior
    from semiprior.priors.rule import RulePrior
    from semiprior.priors.weighted import WeightedPrior
    from semiprior.rules import Rules
    from semiprior.training.objective import SemiSupervisedLoss

__version__ = "0.1.0"

__all__ = [
    "Budget",
    "DataError",
    "EntropyPrior",
    "ExclusionPrior",
    "FuzzyPrior",
    "GaussianMixturePrior",
    "GenerativeClassifier",
    "LearnedPrior",
    "LearnedRules",
    "ModelFileError",
    "NoisePrior",
    "OutputPrior",
    "Posterior",
    "Prior",
    "PseudoLabelPrior",
    "RelaxedPrior",
    "RenyiPrior",
    "RulePrior",
    "Rules",
    "RulesError",
    "SemiSupervisedClassifier",
    "SemiSupervisedLoss",
    "SemiSupervisedRegressor",
    "SemipriorError",
    "WeightedPrior",
    "complete",
    "learn_rules",
    "load",
]

# Names load on first use, so that importing the package costs neither torch nor numba.
_HOMES = {
    "Budget": "circuits.budget",
    "DataError": "errors",
    "EntropyPrior": "priors.entropy",
    "ExclusionPrior": "priors.exclusion",
    "FuzzyPrior": "priors.fuzzy",
    "GaussianMixturePrior": "priors.gaussian",
    "GenerativeClassifier": "estimators.generative",
    "LearnedPrior": "priors.learned",
    "LearnedRules": "logic.learning",
    "ModelFileError": "errors",
    "NoisePrior": "priors.noise",
    "OutputPrior": "priors.output",
    "Posterior": "priors.posterior",
    "Prior": "priors.prior",
    "PseudoLabelPrior": "priors.pseudo_label",
    "RelaxedPrior": "priors.relaxed",
    "RenyiPrior": "priors.renyi",
    "RulePrior": "priors.rule",
    "Rules": "rules",
    "RulesError": "errors",
    "SemiSupervisedClassifier": "estimators.classifier",
    "SemiSupervisedLoss": "training.objective",
    "SemiSupervisedRegressor": "estimators.regressor",
    "SemipriorError": "errors",
    "WeightedPrior": "priors.weighted",
    "complete": "estimators.abduction",
    "learn_rules": "estimators.rule_learning",
    "load": "estimators.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'semiprior' has no attribute {name!r}")
    return getattr(import_module(f"semiprior.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
