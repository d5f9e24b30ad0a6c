"""Whether the labelled rows could be a random sample of all."""

import torch

from semiprior.data.dataset import Dataset
from semiprior.data.validation import valid_assignments
from semiprior.errors import DataError
from semiprior.features.encoder import Encoder
from semiprior.features.neighbours import spaced

_FEWEST_ROWS, _MOST_ROWS = 20, 10_000
# In standard errors, beyond the largest that so many columns give by chance; and in deviations.
_SURE, _LEAST_GAP = 2.5, 0.2


def check_several_values(data: Dataset) -> None:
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


def unlikeness(data: Dataset, encoder: Encoder) -> list[str]:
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
