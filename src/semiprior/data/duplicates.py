"""Rows that are equal because one was copied, as against those that are equal by chance."""

import math

import torch
from torch import Tensor

from semiprior.data.features.encoder import Encoder
from semiprior.data.features.moments import Moment
from semiprior.data.patterns import firsts_of, pattern_numbers

_LEAST_EXPECTED = 0.1
_MANY_EACH = 10
_FEWEST_MULTIPLES = 12
_FEWEST_COPIED, _FEWEST_COUNTS, _LEAST_MIXED = 20, 5, 0.5
_MOST_COLUMNS, _WIDEST_TIME = 200, 10


def columns_of(values: Tensor, encoder: Encoder, *, has_levels: bool = True) -> list[Tensor]:
    """The encoded columns but the dates, in which copies often differ."""
    if encoder.features is None:
        flat = values.flatten(1)
        return list(flat.split(1, 1)) if values.dim() == 2 else [flat]
    dates = {each.name for each in encoder.features if isinstance(each, Moment)}
    width = sum(each.width for each in encoder.features)
    spans = [span for name, span in encoder.spans.items() if name not in dates]
    return [
        values[:, [at for at in span if at < (values.shape[1] if has_levels else width)]]
        for span in spans or encoder.spans.values()
    ]


def distinct_rows(values: Tensor, encoder: Encoder, known: Tensor, labelled: Tensor) -> Tensor:
    """The positions of the rows that are no copy of an earlier one."""
    return firsts_of(copy_numbers(columns_of(values, encoder), known, labelled))


def copy_numbers(columns: list[Tensor], known: Tensor, labelled: Tensor) -> Tensor:
    """A number for each row. Copies share one.

    `columns` hold the encoded values of each column of the table. Where new rows will repeat old
    ones too, as with a few yes/no columns, equal rows are no copies.
    """
    patterns = pattern_numbers(torch.cat(columns, 1))
    counts, own = patterns.bincount(), torch.arange(len(patterns))
    if len(counts) == len(patterns):
        return own
    is_natural = torch.ones_like(counts, dtype=torch.bool)
    if not _are_drawn_with_repeats(counts, patterns[labelled]):
        firsts = firsts_of(patterns)
        distinct = [each[firsts] for each in columns]
        is_natural[patterns[firsts]] = _by_chance(distinct, len(patterns) - len(counts))
    numbers = (patterns + len(own)).where(~is_natural[patterns], own)
    natural = labelled[is_natural[patterns[labelled]]]
    if len(natural):
        cells = pattern_numbers(torch.column_stack([patterns[natural], known[natural]]).double())
        numbers[natural] = natural[_multiples(cells)]
    return numbers


def _are_drawn_with_repeats(counts: Tensor, of_labelled: Tensor) -> bool:
    """Whether rows recur very often, or unevenly and with no regard to which are labelled."""
    times = math.gcd(*counts.tolist()) if len(counts) >= _FEWEST_COPIED else 1
    if counts.sum() >= _MANY_EACH * times * len(counts):
        return True
    repeated = of_labelled[counts[of_labelled] > 1]
    has_unlabelled = counts > of_labelled.bincount(minlength=len(counts))
    is_mixed = has_unlabelled[repeated].double().mean() >= _LEAST_MIXED
    return len(counts.unique()) >= _FEWEST_COUNTS and bool(is_mixed)


def _by_chance(columns: list[Tensor], repeats: int) -> Tensor:
    """For each distinct row, whether the others make it likely to occur again."""
    count = len(columns[0])
    if len(columns) > _MOST_COLUMNS:
        return torch.full((count,), False)
    if len(columns) == 1:  # one number, time or category repeats by chance, and a text does not
        is_plain = columns[0].shape[1] <= _WIDEST_TIME or len(columns[0].unique()) <= 2
        return torch.full((count,), is_plain)
    codes = torch.stack([pattern_numbers(each) for each in columns])
    others = torch.stack([each.bincount()[each] - 1 for each in codes]).double()
    if_independent = count * (others / max(count - 1, 1)).prod(0)
    if repeats <= 2 * if_independent.sum():  # four times what chance would give
        return torch.full((count,), True)
    # Columns that go together make a row likelier than that. Then it has close neighbours.
    generator = torch.Generator().manual_seed(0)
    mixed = codes * torch.randint(2**40, (len(codes), 1), generator=generator)
    rest = [each.unique(return_inverse=True)[1] for each in mixed.sum(0) - mixed]
    sides_with_neighbour = torch.stack([each.bincount()[each] > 1 for each in rest]).sum(0)
    return (if_independent >= _LEAST_EXPECTED) | (sides_with_neighbour >= 2)


def _multiples(cells: Tensor) -> Tensor:
    """If every count is a multiple of 3, each row is there 3 times. Gives each one's first."""
    counts, order = cells.bincount(), cells.argsort(stable=True)
    times = math.gcd(*counts.tolist())
    if len(counts) < _FEWEST_MULTIPLES or len(counts.unique()) == 1:  # a designed experiment
        times = 1
    return order[::times].repeat_interleave(times)[order.argsort()]
