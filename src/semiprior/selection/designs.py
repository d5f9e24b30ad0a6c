"""Sampling designs: what each way of picking the labelled rows changes in a fit."""

import warnings
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.design import SamplingDesign
from semiprior.data.validation import valid_assignments
from semiprior.decisions.conformal import Guarantees
from semiprior.decisions.metrics import Metric
from semiprior.errors import DataError, SemipriorError
from semiprior.features.encoder import Encoder
from semiprior.features.neighbours import spaced
from semiprior.learners.defaults import FitConfig, default_learners
from semiprior.learners.learner import Learner
from semiprior.learners.methods import METHODS
from semiprior.selection.evaluation import EvaluationSet, evaluation_of, scorable, scored_part
from semiprior.selection.nested import FEWEST_SCORED, Graded, Selection
from semiprior.selection.plan import Plan, plan_for
from semiprior.selection.prevalence import with_true_shares
from semiprior.selection.sources import without_labels
from semiprior.selection.temperature import tempered
from semiprior.selection.thresholds import guarantees_from
from semiprior.training.run import Run
from semiprior.weak.informed import informed, pooled_hints

_FEWEST_ROWS, _MOST_ROWS = 20, 10_000
# In standard errors, beyond the largest that so many columns give by chance; and in deviations.
_SURE, _LEAST_GAP = 2.5, 0.2


class RandomSample(SamplingDesign):
    """Labels on a random sample of the rows. The other designs override what differs for them.

    In its methods, `data` is the whole dataset, and `training` what `training_set` made of it.

    Attributes:
        methods: Those that `compare` scores.
        shows_negatives: Whether held-out rows can show that an answer is wrong.
    """

    name: ClassVar[str] = "random"
    methods: ClassVar[tuple[str, ...]] = ("auto", *METHODS)
    shows_negatives: ClassVar[bool] = True

    def prepared(self, data: Dataset, encoder: Encoder, run: Run) -> tuple[Dataset, list[str]]:
        """The checked dataset with its true class proportions, and caveats for the verdict."""
        _check_several_values(data)
        caveats = _selection_bias(data, encoder)
        for caveat in caveats:
            warnings.warn(caveat[0].lower() + caveat[1:], stacklevel=5)
        return data, caveats

    def rare_states(self, data: Dataset) -> dict[str, int]:
        """For each label with two values. Where they are even, it is the later one, such as yes."""
        layout = data.space.layout
        shares = layout.probabilities(data.space.marginals(data.proportions)).split(layout.sizes)
        by_label = zip(data.rules.labels, shares, strict=True)
        return {name: int(each[1] <= each[0] + 1e-6) for name, each in by_label if len(each) == 2}

    def training_set(self, data: Dataset, run: Run) -> Dataset:
        """The rows and targets that the learners are given."""
        return data

    def learners(self, training: Dataset, config: FitConfig) -> list[Learner]:
        return default_learners(training, config)

    def plan(self, training: Dataset, config: FitConfig, run: Run) -> Plan:
        plan = plan_for(training, config, run)
        if not training.hints.are_on_rows or not len(training.unlabelled):
            return plan
        ahead = [lambda _: informed(training), lambda _: pooled_hints(without_labels(training))]
        return replace(plan, ahead=ahead)

    def calibrated(
        self, selection: Selection, data: Dataset, training: Dataset, plan: Plan, metric: Metric
    ) -> Selection:
        """With probabilities that hold for new rows."""
        return tempered(selection, data) if plan.is_auto else selection

    def guarantees(self, graded: Graded) -> Guarantees:
        return guarantees_from(graded)

    def comparable(
        self, data: Dataset, training: Dataset, rows: Tensor, logits: list[Tensor], metric: Metric
    ) -> tuple[EvaluationSet, list[Tensor]]:
        """One evaluation for several models' logits on these held-out rows, and theirs for it."""
        # Partly labelled rows flatter every method alike, so they can still rank them.
        is_whole = scorable(data, rows)
        scored = scored_part(data, (is_whole | (is_whole.sum() < FEWEST_SCORED)).nonzero()[:, 0])
        return evaluation_of(data, metric, rows[scored]), [each[scored] for each in logits]

    def refuse_derived(self, data: Dataset) -> None:
        if data.rules.derived:
            raise SemipriorError(
                f"the sampling `{self.name}` does not work with derived columns, such as "
                f"`{data.rules.derived[0]}`. Leave those out of the rules."
            )


class ByClass(RandomSample):
    """Case-control sampling: the true class proportions are given, or estimated."""

    name, is_random, is_case_control = "by-class", False, True

    def prepared(self, data: Dataset, encoder: Encoder, run: Run) -> tuple[Dataset, list[str]]:
        self.refuse_derived(data)
        _check_several_values(data)
        return with_true_shares(data, run)


def _check_several_values(data: Dataset) -> None:
    """Labels that show one value would teach a model to give it to every row."""
    layout = data.space.outputs
    is_seen = layout.one_hot(data.known[data.labelled]).any(0)
    seen = [each.nonzero()[:, 0].tolist() for each in is_seen.split(layout.sizes)]
    is_told = data.hints.are_on_rows or (data.space.has_inputs and len(data.rules.labels) > 1)
    only_yes = layout.sizes == [2] * len(seen) and all(each in ([], [1]) for each in seen)
    shown = [len(each) for each in seen if each or not data.rules.derived]
    if is_told or not len(data.labelled) or not (only_yes or shown == [1]):
        return
    if not _can_all_hold(data):  # one leaf of a hierarchy can rule the others out
        return
    name, states = next(pair for pair in zip(data.rules.outputs, seen, strict=True) if pair[1])
    value = (data.form.spellings if data.form else data.rules.values)[name][states[0]]
    raise DataError(
        f"the labels show only one class, `{name}` = `{value}`, so a model would give it to every "
        "row. Label some of the others. Or, if only such rows are ever known, give --sampling "
        'positives (sampling="positives" in Python).'
    )


def _can_all_hold(data: Dataset) -> bool:
    """Whether one valid assignment has every label that some row shows."""
    known = data.known[data.labelled]
    together = known.amax(0, keepdim=True).where(~data.space.is_input.beside(known), known[:1])
    cells = data.rules.decode(together.numpy())
    return not any(map(len, valid_assignments(data.rules, cells, skip=True)[1:]))


def _selection_bias(data: Dataset, encoder: Encoder) -> list[str]:
    """A sentence if the labelled rows plainly differ from the rest in some column."""
    sides = data.labelled[data.design.are_fair(data.labelled)], data.blank
    if data.proportions_sample_size or min(map(len, sides)) < _FEWEST_ROWS or not encoder.features:
        return []
    ours, theirs = (data.x.values[spaced(each, _MOST_ROWS)] for each in sides)
    pooled, gaps = torch.cat([ours, theirs]).var(0), (ours.mean(0) - theirs.mean(0)).abs()
    # A rare indicator can look constant on one side, or wild on it.
    variances = sum(torch.maximum(each.var(0), pooled) / len(each) for each in (ours, theirs))
    sizes = gaps / (variances + 1e-12) ** 0.5 * (gaps > _LEAST_GAP * pooled.sqrt())
    if sizes.max() < _SURE + (2 * torch.tensor(2.0 * len(gaps)).log()).sqrt():
        return []
    names = [feature.name for feature in encoder.features for _ in range(feature.width)]
    return [
        "The labelled rows are plainly unlike the rest, most of all in "
        f"`{names[int(sizes.argmax())]}`, so the estimate and the probabilities may not hold for "
        "other rows. If they were picked by class, give --sampling by-class."
    ]
