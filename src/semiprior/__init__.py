"""Semi-supervised learning through a prior over a model's predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semiprior.circuits.budget import Budget
    from semiprior.decisions.predictions import Predictions
    from semiprior.drift.result import Drift
    from semiprior.errors import (
        ApproximationWarning,
        DataError,
        ModelFileError,
        RulesError,
        SemipriorError,
    )
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.estimators.complete import complete
    from semiprior.estimators.constrain import constrain
    from semiprior.estimators.folds import LabelledKFold
    from semiprior.estimators.generative import GenerativeClassifier
    from semiprior.estimators.learn_rules import learn_rules
    from semiprior.estimators.loading import load
    from semiprior.estimators.regressor import SemiSupervisedRegressor
    from semiprior.estimators.scoring import LabelledScorer
    from semiprior.estimators.soft_targets import SoftTargets
    from semiprior.estimators.tagger import SemiSupervisedTagger
    from semiprior.features.embeddings import text_vectors
    from semiprior.features.words import text_terms
    from semiprior.inference.posterior import Posterior
    from semiprior.inference.proportions import align, shrunk_proportions
    from semiprior.io.reading import read_table
    from semiprior.logic.building.columns import Derived, Input, Label
    from semiprior.logic.building.functions import all_of, any_of, count, distinct, implies
    from semiprior.logic.building.statements import soft
    from semiprior.logic.learning.choosing import LearnedRules
    from semiprior.models.convnet import ConvNet
    from semiprior.models.slots import Slots
    from semiprior.priors.chain import Chain
    from semiprior.priors.entropy import EntropyPrior
    from semiprior.priors.exclusion import ExclusionPrior
    from semiprior.priors.fuzzy import FuzzyPrior
    from semiprior.priors.gaussian import GaussianMixturePrior
    from semiprior.priors.learned import LearnedPrior
    from semiprior.priors.noise import NoisePrior
    from semiprior.priors.output import OutputPrior
    from semiprior.priors.prior import Prior
    from semiprior.priors.pseudo_label import PseudoLabelPrior
    from semiprior.priors.relaxed import RelaxedPrior
    from semiprior.priors.renyi import RenyiPrior
    from semiprior.priors.rule import RulePrior
    from semiprior.priors.target import TargetPrior
    from semiprior.priors.weighted import WeightedPrior
    from semiprior.report.proposals import propose_rules
    from semiprior.report.suggestions import suggest
    from semiprior.rules import Rules
    from semiprior.selection.comparison import MethodScore
    from semiprior.selection.feedback import Feedback
    from semiprior.selection.verdict import Verdict
    from semiprior.training.augmentation import RandomWarp
    from semiprior.training.objective import SemiSupervisedLoss
    from semiprior.training.recipe import Recipe

__version__ = "0.1.0"

__all__ = [
    "ApproximationWarning",
    "Budget",
    "Chain",
    "ConvNet",
    "DataError",
    "Derived",
    "Drift",
    "EntropyPrior",
    "ExclusionPrior",
    "Feedback",
    "FuzzyPrior",
    "GaussianMixturePrior",
    "GenerativeClassifier",
    "Input",
    "Label",
    "LabelledKFold",
    "LabelledScorer",
    "LearnedPrior",
    "LearnedRules",
    "MethodScore",
    "ModelFileError",
    "NoisePrior",
    "OutputPrior",
    "Posterior",
    "Predictions",
    "Prior",
    "PseudoLabelPrior",
    "RandomWarp",
    "Recipe",
    "RelaxedPrior",
    "RenyiPrior",
    "RulePrior",
    "Rules",
    "RulesError",
    "SemiSupervisedClassifier",
    "SemiSupervisedLoss",
    "SemiSupervisedRegressor",
    "SemiSupervisedTagger",
    "SemipriorError",
    "Slots",
    "SoftTargets",
    "TargetPrior",
    "Verdict",
    "WeightedPrior",
    "align",
    "all_of",
    "any_of",
    "complete",
    "constrain",
    "count",
    "distinct",
    "implies",
    "learn_rules",
    "load",
    "propose_rules",
    "read_table",
    "shrunk_proportions",
    "soft",
    "suggest",
    "text_terms",
    "text_vectors",
]

# Names load on first use, so that importing the package costs neither torch nor numba.
_HOMES = {
    "ApproximationWarning": "errors",
    "Budget": "circuits.budget",
    "Chain": "priors.chain",
    "ConvNet": "models.convnet",
    "DataError": "errors",
    "Derived": "logic.building.columns",
    "Drift": "drift.result",
    "EntropyPrior": "priors.entropy",
    "ExclusionPrior": "priors.exclusion",
    "Feedback": "selection.feedback",
    "FuzzyPrior": "priors.fuzzy",
    "GaussianMixturePrior": "priors.gaussian",
    "GenerativeClassifier": "estimators.generative",
    "Input": "logic.building.columns",
    "Label": "logic.building.columns",
    "LabelledKFold": "estimators.folds",
    "LabelledScorer": "estimators.scoring",
    "LearnedPrior": "priors.learned",
    "LearnedRules": "logic.learning.choosing",
    "MethodScore": "selection.comparison",
    "ModelFileError": "errors",
    "NoisePrior": "priors.noise",
    "OutputPrior": "priors.output",
    "Posterior": "inference.posterior",
    "Predictions": "decisions.predictions",
    "Prior": "priors.prior",
    "PseudoLabelPrior": "priors.pseudo_label",
    "RandomWarp": "training.augmentation",
    "Recipe": "training.recipe",
    "RelaxedPrior": "priors.relaxed",
    "RenyiPrior": "priors.renyi",
    "RulePrior": "priors.rule",
    "Rules": "rules",
    "RulesError": "errors",
    "SemiSupervisedClassifier": "estimators.classifier",
    "SemiSupervisedLoss": "training.objective",
    "SemiSupervisedRegressor": "estimators.regressor",
    "SemiSupervisedTagger": "estimators.tagger",
    "SemipriorError": "errors",
    "Slots": "models.slots",
    "SoftTargets": "estimators.soft_targets",
    "TargetPrior": "priors.target",
    "Verdict": "selection.verdict",
    "WeightedPrior": "priors.weighted",
    "align": "inference.proportions",
    "all_of": "logic.building.functions",
    "any_of": "logic.building.functions",
    "complete": "estimators.complete",
    "constrain": "estimators.constrain",
    "count": "logic.building.functions",
    "distinct": "logic.building.functions",
    "implies": "logic.building.functions",
    "learn_rules": "estimators.learn_rules",
    "load": "estimators.loading",
    "propose_rules": "report.proposals",
    "read_table": "io.reading",
    "text_terms": "features.words",
    "text_vectors": "features.embeddings",
    "shrunk_proportions": "inference.proportions",
    "soft": "logic.building.statements",
    "suggest": "report.suggestions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'semiprior' has no attribute {name!r}")
    return getattr(import_module(f"semiprior.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
