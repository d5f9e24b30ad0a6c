"""The learners that suit a dataset and the user's choices."""

from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.data.features.kinds import Images, Table
from semiprior.inference.listed import Listed
from semiprior.learners.boosting import Boosting
from semiprior.learners.contrast import Contrast
from semiprior.learners.convolutional import ImageNetwork
from semiprior.learners.forest import BestSplitTrees, Trees
from semiprior.learners.informed import Informed, NearestName
from semiprior.learners.kernel import Kernel
from semiprior.learners.kernel_recipe import KernelRecipe
from semiprior.learners.learner import Learner
from semiprior.learners.methods import Choice
from semiprior.learners.network import Network, checked_copy
from semiprior.learners.perceptron import Linear, TableNetwork
from semiprior.learners.propagation import Propagation
from semiprior.learners.shared import SharedNetwork, slots_in
from semiprior.learners.streamed_boosting import StreamedBoosting
from semiprior.learners.streamed_network import StreamedNetwork
from semiprior.learners.words import Words
from semiprior.teaching.informed import as_if_informed
from semiprior.training.loop import Augment
from semiprior.training.recipe import Recipe

_FOR_GUESSES = ("network", "words")
# Beside the other learners, twice as many of either gain nothing.
_UNLABELLED_BATCH, _REFRESHES_OF_CLASSES = 128, 6


@dataclass(frozen=True)
class Wishes:
    """The user's choices. What is None follows from the rows."""

    choice: Choice = Choice()
    network: nn.Module | None = None
    augment: Augment | None = None
    steps: int | None = None
    recipe: Recipe | None = None

    def with_steps(self, steps: int) -> "Wishes":
        return replace(self, steps=steps)

    def are_built_in(self, data: Dataset) -> bool:
        """Whether no code of the user's runs in training, and every draw comes from `draws`."""
        is_named = isinstance(self.choice.method, str | Recipe)
        return isinstance(data.x, Table) and self.augment is None and is_named


def default_learners(data: Dataset, wishes: Wishes = Wishes()) -> list[Learner]:
    """They depend on the kind of input and on sizes, but never on what the labels are."""
    if not data.hints or not len(data.unlabelled):
        return _learners(data, wishes)
    if wishes.choice.method != "auto":
        if wishes.choice.name == "recipe" and data.hints.are_on_rows:
            # The guesses are its targets. Sharpened again, the features would drown the votes.
            wishes = replace(wishes, choice=replace(wishes.choice, weight=0))
        return [Informed(each) for each in _learners(as_if_informed(data), wishes)]
    if not len(data.labelled):
        return [Informed(each) for each in _for_guesses(as_if_informed(data), wishes)]
    learners = _learners(data, wishes)
    if not data.hints.are_on_rows:  # only the recipes heed π
        return [Informed(each) if _is_recipe(each) else each for each in learners]
    # The learners on the labels alone stay, so that a hint that misleads can be outvoted.
    wishes = wishes.with_steps(wishes.steps or _network(data, wishes).usual_steps(data))
    for each in _for_guesses(as_if_informed(data), wishes):
        learners.append(Informed(replace(each, name=f"informed {each.name}"), plain=each))
    return learners + [each for each in [NearestName()] if each.cost(data) is not None]


def favourites(learners: list[Learner], data: Dataset) -> list[Learner]:
    """Those that usually do best, for when none can be tested."""
    if data.hints.are_on_rows and any(isinstance(each, Informed) for each in learners):
        return [each for each in learners if isinstance(each, Informed)]
    if not isinstance(data.x, Table):
        return learners[-1:]
    if isinstance(learners[0], SharedNetwork):
        return learners[:1]
    if len(data.unlabelled) < len(data.labelled) or not any(x.name == "recipe" for x in learners):
        return learners
    return [
        each
        for each in learners
        if not isinstance(each, Linear | Kernel | Trees | Boosting | Words)
    ]


def _learners(data: Dataset, wishes: Wishes) -> list[Learner]:
    choice, network = wishes.choice, _network(data, wishes)
    network = replace(network, recipe=wishes.recipe or network.recipe)
    steps = wishes.steps or network.usual_steps(data)
    if choice.method != "auto":
        return [replace(network, name=choice.name, choice=choice).with_steps(steps)]

    plain = replace(network, choice=Choice("supervised", choice.output)).with_steps(steps)
    learners: list[Learner] = [plain]
    if isinstance(data.x, Table):
        linear = Linear(choice=plain.choice, augment=wishes.augment).with_steps(steps)
        learners += [linear, Kernel(), Trees(), BestSplitTrees(), Boosting(), Words()]
        learners += [StreamedNetwork(), StreamedBoosting()]
        if slots_in(data) and not isinstance(plain, SharedNetwork):
            shared = SharedNetwork(choice=plain.choice, augment=wishes.augment)
            learners.append(shared.with_steps(steps))
        if data.origin.sampling == "by-class" and choice.has_prior:
            learners += [Contrast(linear), Contrast(Boosting())]
    if choice.has_prior:
        recipe_choice = replace(choice, method="recipe")
        recipe = replace(plain, name="recipe", choice=recipe_choice, plain=plain)
        if isinstance(plain, TableNetwork):
            schedule = replace(plain.schedule, unlabelled_batch=_UNLABELLED_BATCH)
            if isinstance(data.space, Listed):
                schedule = replace(schedule, refreshes=_REFRESHES_OF_CLASSES)
            recipe = replace(recipe, schedule=schedule)
        learners.append(recipe)
        learners += [KernelRecipe(), Propagation()]
    return [learner for learner in learners if learner.cost(data) is not None]


def _for_guesses(data: Dataset, wishes: Wishes) -> list[Any]:
    """The guesses owe what they can to the graph already, and cover every row: few learners do."""
    by_name = {each.name: each for each in _learners(data, wishes)}
    return [by_name[name] for name in _FOR_GUESSES if name in by_name]


def _is_recipe(learner: Learner) -> bool:
    return learner.name == "recipe" or isinstance(learner, KernelRecipe | Propagation)


def _network(data: Dataset, wishes: Wishes) -> Network:
    if slots_in(data) and data.rules.derived:  # a sum does not tell which image shows which label
        return SharedNetwork(augment=wishes.augment)
    if isinstance(data.x, Table):
        return TableNetwork(augment=wishes.augment)
    template = None
    if wishes.network is not None:
        template = checked_copy(wishes.network, data.x.values, data.space.width)
    kind = ImageNetwork if isinstance(data.x, Images) else Network
    return kind(template=template, augment=wishes.augment)
