from .circuits.budget import Budget as Budget
from .decisions.predictions import Predictions as Predictions
from .drift.result import Drift as Drift
from .errors import (
    ApproximationWarning as ApproximationWarning,
    DataError as DataError,
    ModelFileError as ModelFileError,
    RulesError as RulesError,
    SemipriorError as SemipriorError,
)
from .estimators.classifier import SemiSupervisedClassifier as SemiSupervisedClassifier
from .estimators.complete import complete as complete
from .estimators.constrain import constrain as constrain
from .estimators.folds import LabelledKFold as LabelledKFold
from .estimators.generative import GenerativeClassifier as GenerativeClassifier
from .estimators.learn_rules import learn_rules as learn_rules
from .estimators.loading import load as load
from .estimators.regressor import SemiSupervisedRegressor as SemiSupervisedRegressor
from .estimators.scoring import LabelledScorer as LabelledScorer
from .estimators.soft_targets import SoftTargets as SoftTargets
from .estimators.tagger import SemiSupervisedTagger as SemiSupervisedTagger
from .features.embeddings import text_vectors as text_vectors
from .features.words import text_terms as text_terms
from .inference.posterior import Posterior as Posterior
from .inference.proportions import align as align, shrunk_proportions as shrunk_proportions
from .io.reading import read_table as read_table
from .logic.building.columns import Derived as Derived, Input as Input, Label as Label
from .logic.building.functions import (
    all_of as all_of,
    any_of as any_of,
    count as count,
    distinct as distinct,
    implies as implies,
)
from .logic.building.statements import soft as soft
from .logic.learning.choosing import LearnedRules as LearnedRules
from .models.convnet import ConvNet as ConvNet
from .models.slots import Slots as Slots
from .priors.chain import Chain as Chain
from .priors.entropy import EntropyPrior as EntropyPrior
from .priors.exclusion import ExclusionPrior as ExclusionPrior
from .priors.fuzzy import FuzzyPrior as FuzzyPrior
from .priors.gaussian import GaussianMixturePrior as GaussianMixturePrior
from .priors.learned import LearnedPrior as LearnedPrior
from .priors.noise import NoisePrior as NoisePrior
from .priors.output import OutputPrior as OutputPrior
from .priors.prior import Prior as Prior
from .priors.pseudo_label import PseudoLabelPrior as PseudoLabelPrior
from .priors.relaxed import RelaxedPrior as RelaxedPrior
from .priors.renyi import RenyiPrior as RenyiPrior
from .priors.rule import RulePrior as RulePrior
from .priors.target import TargetPrior as TargetPrior
from .priors.weighted import WeightedPrior as WeightedPrior
from .report.page import write_report as write_report
from .report.proposals import propose_rules as propose_rules
from .report.suggestions import suggest as suggest
from .rules import Rules as Rules
from .selection.comparison import MethodScore as MethodScore
from .selection.feedback import Feedback as Feedback
from .selection.verdict import Verdict as Verdict
from .training.augmentation import RandomWarp as RandomWarp
from .training.objective import SemiSupervisedLoss as SemiSupervisedLoss
from .training.recipe import Recipe as Recipe

__version__: str
from .tasks.explaining import Explanations as Explanations
