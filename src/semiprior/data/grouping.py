"""Which rows must be held out together, lest one give another's label away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Tensor

from semiprior.data.duplicates import columns_of, copy_numbers, near_copy_pairs
from semiprior.data.intake import group_numbers
from semiprior.errors import counted
from semiprior.features.columns import id_candidates
from semiprior.features.encoder import Encoder
from semiprior.features.identifiers import IdDetector, is_titled_as_id
from semiprior.features.patterns import connected, firsts_of, pairs_of, pattern_numbers

_LARGEST_SHARE = 0.5
_LEAST_WITHIN = 0.5  # of the labels' variance


@dataclass(frozen=True)
class Grouping:
    """The rows that are kept, and the groups in which they are held out.

    Attributes:
        kept: The rows that are left once each copy that adds nothing is dropped.
        groups: A number for each of those, or None if each row stands alone.
        keys: The id columns whose rows are held out together.
        notes: Sentences for the verdict.
    """

    kept: Tensor
    groups: Tensor | None
    keys: tuple[str, ...] = ()
    has_copies: bool = False
    has_near_copies: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class EncodedRows:
    """The rows to be fitted: their cells, their encoded values, and what is known of each.

    Attributes:
        labels: The rows' known labels.
        facts: Weights, times and given groups. Rows that differ in one of those are both kept.
    """

    table: pd.DataFrame
    values: Tensor
    labels: Tensor
    is_labelled: Tensor
    facts: Sequence[Tensor] = ()


def grouping_of(
    rows: EncodedRows,
    encoder: Encoder,
    ignored: Sequence[str],
    given: Tensor | None,
    *,
    has_times: bool,
) -> Grouping:
    """With times, folds go from past to future, where a customer's earlier rows are fair to use."""
    labelled = rows.is_labelled.nonzero()[:, 0]
    copies = copy_numbers(columns_of(rows.values, encoder), rows.labels, labelled)
    others = torch.column_stack([copies, rows.labels, *rows.facts]).double()
    is_repeated = len(copies.unique()) < len(copies)
    exact = pattern_numbers(rows.values) if is_repeated else copies
    kept = firsts_of(pattern_numbers(torch.column_stack([others, exact])))
    found = Grouping(kept, None if given is None else given[kept], has_copies=is_repeated)
    if extra := len(copies) - len(kept):
        note = f"Left out as copies of other rows: {counted(extra, 'row')}."
        found = replace(found, notes=(note,))
    if has_times:
        return found
    is_labelled, table = rows.is_labelled[kept], rows.table.iloc[kept.numpy()]
    found = _joined(found, pairs_of(copies[kept]), is_labelled, "are copies of each other") or found
    pair = [each.name for each in encoder.pair]
    labels, cells = rows.labels[kept][is_labelled], table[pair][is_labelled.numpy()]
    owners = [name for name in pair if is_titled_as_id(name) and _settles(cells[name], labels)]
    if pair and not owners:
        note = f"The estimate is for new pairs of a known `{pair[0]}` and a known `{pair[1]}`."
        found = replace(found, notes=(*found.notes, note))
    for name in [*_key_columns(table, encoder, ignored), *owners]:
        numbers = group_numbers(table[name], len(table))
        assert numbers is not None
        if joined := _joined(found, pairs_of(numbers), is_labelled, f"share a `{name}`"):
            found = replace(joined, keys=(*found.keys, name))
    points = torch.cat(columns_of(rows.values[kept], encoder, has_levels=False), 1)
    classes = pattern_numbers(rows.labels[kept].double()).where(is_labelled, -1)
    pairs = near_copy_pairs(points, classes)
    joined = _joined(found, pairs, is_labelled, "are near copies of each other")
    if joined and not _hides_classes(joined, found, classes[is_labelled], is_labelled):
        return replace(joined, has_near_copies=True)
    return found


def _key_columns(table: pd.DataFrame, encoder: Encoder, ignored: Sequence[str]) -> list[str]:
    finder = IdDetector(table, encoder.features or [])
    return [
        name
        for name in [*id_candidates(encoder.features or []), *ignored]
        if name in encoder.ids or finder.is_key(name, is_ignored=name in ignored)
    ]


def _settles(column: pd.Series, labels: Tensor) -> bool:
    """Whether the labels are an entity's own, and not a pair's: they vary little among its rows."""
    table = pd.DataFrame(labels.double().numpy())
    within = table.groupby(column.to_numpy(str)).var().mean().sum()
    return bool(within < _LEAST_WITHIN * table.var().sum())


def _joined(found: Grouping, pairs: Tensor, is_labelled: Tensor, how: str) -> Grouping | None:
    """None if the pairs join no labelled row to another row, or join most into one group."""
    before = torch.arange(len(is_labelled)) if found.groups is None else found.groups
    pairs = pairs[:, before[pairs[0]] != before[pairs[1]]]
    if not is_labelled[pairs].any():
        return None
    groups = connected(len(before), torch.cat([pairs_of(before), pairs], 1))
    if groups[is_labelled].bincount().max() > max(1, _LARGEST_SHARE * int(is_labelled.sum())):
        return None
    counts = int(is_labelled.sum()), len(groups[is_labelled].unique())
    if counts[1] == len(before[is_labelled].unique()):
        return replace(found, groups=groups)
    note = (
        f"Rows that {how} were held out together: {counted(counts[0], 'labelled row')} make "
        f"{counted(counts[1], 'group')}. The estimate is for rows of new groups."
    )
    return replace(found, groups=groups, notes=(*found.notes, note))


def _hides_classes(
    joined: Grouping, before: Grouping, classes: Tensor, is_labelled: Tensor
) -> bool:
    """Whether the near copies are whole classes, so that no fold could learn the one held out."""

    def share_learnable(groups: Tensor | None) -> float:
        own = torch.arange(len(classes)) if groups is None else groups[is_labelled]
        groups_of_class = torch.stack([classes, own]).unique(dim=1)[0].bincount()
        return float((groups_of_class[classes] > 1).double().mean())

    is_one_label = len(classes.unique()) < len(classes) / 2
    return is_one_label and 2 * share_learnable(joined.groups) < share_learnable(before.groups)
