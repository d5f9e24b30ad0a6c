"""The learners that suit a dataset and the user's choices."""

from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import ImageFeatures, TableFeatures
from semiprior.inference.listed import Listed
from semiprior.learners.additive import Additive
from semiprior.learners.boosting import Boosting, StreamedBoosting
from semiprior.learners.contrast import Contrast
from semiprior.learners.convolutional import ImageNetwork
from semiprior.learners.factorisation import Factorisation
from semiprior.learners.forest import BestSplitTrees, Trees
from semiprior.learners.informed import NearestName, WeaklySupervised
from semiprior.learners.kernel import Kernel
from semiprior.learners.learner import Learner
from semiprior.learners.methods import Choice
from semiprior.learners.network import Network, checked_copy
from semiprior.learners.perceptron import LinearNetwork, TableNetwork
from semiprior.learners.propagation import Propagation
from semiprior.learners.shared import SharedNetwork, slots_in
from semiprior.learners.streamed import StreamedNetwork
from semiprior.learners.subspace import SubspaceSelfTraining, has_few_labels
from semiprior.learners.words import WordRegression
from semiprior.training.loop import Augment
from semiprior.training.recipe import Recipe
from semiprior.weak.informed import as_if_informed

_FOR_SOFT_LABELS = ("network", "words")
# On pictures with few labels the others gain nothing, and take most of the time.
_FOR_FEW_PICTURES = ("network", "kernel", "subspace")
# Beside the other learners, twice as many of either gain nothing.
_UNLABELLED_BATCH, _REFRESHES_OF_CLASSES = 128, 6


@dataclass(frozen=True)
class FitConfig:
    """The user's choices for a fit. What is None follows from the rows."""

    choice: Choice = Choice()
    network: nn.Module | None = None
    augment: Augment | None = None
    steps: int | None = None
    recipe: Recipe | None = None
    student: bool | None = None

    def with_steps(self, steps: int) -> "FitConfig":
        return replace(self, steps=steps)

    def are_built_in(self, data: Dataset) -> bool:
        """Whether no code of the user's runs in training, and every draw is the thread's own."""
        is_named = isinstance(self.choice.method, str | Recipe)
        return isinstance(data.x, TableFeatures) and self.augment is None and is_named


def default_learners(data: Dataset, config: FitConfig = FitConfig()) -> list[Learner]:
    """The learners to try. They depend on the kind of input and on sizes, never on the labels."""
    if not data.hints and config.choice == Choice() and has_few_labels(data):
        return [each for each in _learners(data, config) if each.name in _FOR_FEW_PICTURES]
    if not data.hints or not len(data.unlabelled):
        return _learners(data, config)
    if config.choice.method != "auto":
        if config.choice.name == "recipe" and data.hints.are_on_rows:
            # The soft labels are its targets. Sharpened again, the features would drown the votes.
            config = replace(config, choice=replace(config.choice, weight=0))
        return [WeaklySupervised(each) for each in _learners(as_if_informed(data), config)]
    if not len(data.labelled):
        return [WeaklySupervised(each) for each in _for_soft_labels(as_if_informed(data), config)]
    learners = _learners(data, config)
    if not data.hints.are_on_rows:  # only the recipes heed π
        return [WeaklySupervised(each) if _is_recipe(each) else each for each in learners]
    # The learners on the labels alone stay, so that a hint that misleads can be outvoted.
    config = config.with_steps(config.steps or _network(data, config).usual_steps(data))
    for each in _for_soft_labels(as_if_informed(data), config):
        learners.append(WeaklySupervised(replace(each, name=f"informed {each.name}"), plain=each))
    return learners + [each for each in [NearestName()] if each.cost(data) is not None]


def favourites(learners: list[Learner], data: Dataset) -> list[Learner]:
    """The learners that usually do best, for when none can be tested."""
    if data.hints.are_on_rows and any(isinstance(each, WeaklySupervised) for each in learners):
        return [each for each in learners if isinstance(each, WeaklySupervised)]
    if not isinstance(data.x, TableFeatures):
        return learners[-1:]
    if isinstance(learners[0], SharedNetwork):
        return learners[:1]
    if isinstance(learners[-1], SubspaceSelfTraining) and has_few_labels(data):
        return learners[-1:]
    if len(data.unlabelled) < len(data.labelled) or not any(x.name == "recipe" for x in learners):
        return learners
    return [
        each
        for each in learners
        if not isinstance(each, Kernel | Trees | Boosting | WordRegression)
    ]


def _learners(data: Dataset, config: FitConfig) -> list[Learner]:
    choice, network = config.choice, _network(data, config)
    network = replace(network, recipe=config.recipe or network.recipe)
    steps = config.steps or network.usual_steps(data)
    if choice.method != "auto":
        return [replace(network, name=choice.name, choice=choice).with_steps(steps)]

    plain = replace(network, choice=Choice("supervised", choice.output)).with_steps(steps)
    learners: list[Learner] = [plain]
    if isinstance(data.x, TableFeatures):
        learners += [Kernel(), Trees(), BestSplitTrees(), Boosting(), Additive(), WordRegression()]
        learners += [Factorisation(most_steps=steps), StreamedNetwork(), StreamedBoosting()]
        if slots_in(data) and not isinstance(plain, SharedNetwork):
            shared = SharedNetwork(choice=plain.choice, augment=config.augment)
            learners.append(shared.with_steps(steps))
        if data.design.is_case_control and choice.has_prior:
            linear = LinearNetwork(choice=plain.choice, augment=config.augment).with_steps(steps)
            learners += [Contrast(linear), Contrast(Boosting())]
    if choice.has_prior:
        recipe_choice = replace(choice, method="recipe")
        recipe = replace(plain, name="recipe", choice=recipe_choice, plain=plain)
        if isinstance(plain, TableNetwork):
            schedule = replace(plain.schedule, unlabelled_batch=_UNLABELLED_BATCH)
            if isinstance(data.space, Listed):
                schedule = replace(schedule, refreshes=_REFRESHES_OF_CLASSES)
            recipe = replace(recipe, schedule=schedule)
        learners += [recipe, Propagation(), SubspaceSelfTraining()]
    return [learner for learner in learners if learner.cost(data) is not None]


def _for_soft_labels(data: Dataset, config: FitConfig) -> list[Any]:
    """A few learners suffice: soft labels cover every row, and have been spread over the graph."""
    by_name = {each.name: each for each in _learners(data, config)}
    return [by_name[name] for name in _FOR_SOFT_LABELS if name in by_name]


def _is_recipe(learner: Learner) -> bool:
    return learner.name == "recipe" or isinstance(learner, Propagation | SubspaceSelfTraining)


def _network(data: Dataset, config: FitConfig) -> Network:
    if slots_in(data) and data.rules.derived:  # a sum does not tell which image shows which label
        return SharedNetwork(augment=config.augment)
    if isinstance(data.x, TableFeatures):
        return TableNetwork(augment=config.augment)
    template = None
    if config.network is not None:
        template = checked_copy(config.network, data.x.values, data.space.width)
    kind = ImageNetwork if isinstance(data.x, ImageFeatures) else Network
    return kind(template=template, augment=config.augment)
