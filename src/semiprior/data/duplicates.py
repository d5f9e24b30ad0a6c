"""Detection of duplicates and near-duplicates, as against rows that are equal by chance.

Among points of intrinsic dimension m, the ratio of the distances to the k-th and the next neighbour
is below r with probability r^(mk) (Levina and Bickel, 2004). A near copy makes it far smaller.
"""

import math

import torch
from torch import Tensor

from semiprior.features.dates import DateTime
from semiprior.features.encoder import Encoder
from semiprior.features.neighbours import spaced
from semiprior.features.patterns import connected, firsts_of, pattern_numbers

_LEAST_EXPECTED = 0.1
_MANY_EACH = 10
_FEWEST_MULTIPLES = 12
_FEWEST_COPIED, _FEWEST_COUNTS, _LEAST_MIXED = 20, 5, 0.5
_MOST_COLUMNS, _WIDEST_TIME = 200, 10

_NEIGHBOURS = 24
_MOST_RATIO = 0.5
_FALSE_DISCOVERIES = 0.2
_LEAST_SHARE, _FEWEST_LINKED = 0.03, 8  # fewer cannot move the estimate, and may be chance
_SAMPLE, _MOST_UNLABELLED, _MOST_WIDTH = 500, 10_000, 64
_CELLS_AT_ONCE = 5_000_000
_CLUSTER = 5


def columns_of(values: Tensor, encoder: Encoder, *, has_levels: bool = True) -> list[Tensor]:
    """The encoded columns but the dates, in which copies often differ."""
    if encoder.features is None:
        flat = values.flatten(1)
        return list(flat.split(1, 1)) if values.dim() == 2 else [flat]
    dates = {each.name for each in encoder.features if isinstance(each, DateTime)}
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
        only = columns[0]
        is_plain = (
            only.shape[1] <= _WIDEST_TIME or ((only == only.min()) | (only == only.max())).all()
        )
        return torch.full((count,), bool(is_plain))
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


def near_copy_pairs(values: Tensor, classes: Tensor) -> Tensor:
    """Pairs of positions, shaped (2, n), that link labelled rows with their near copies.

    `classes` has a number for each row's labels, or −1 if it has none.
    """
    generator, none = torch.Generator().manual_seed(0), torch.empty(2, 0, dtype=torch.long)
    is_labelled, labelled = classes >= 0, (classes >= 0).nonzero()[:, 0]
    rows = torch.cat([labelled, spaced((~is_labelled).nonzero()[:, 0], _MOST_UNLABELLED)])
    patterns = pattern_numbers(values[rows])
    firsts = firsts_of(patterns)
    queries = is_labelled[rows[firsts]].nonzero()[:, 0]
    if len(firsts) < _NEIGHBOURS or len(queries) < 2:
        return none
    distinct = values[rows[firsts]].flatten(1)
    points, sample = _projected(distinct, generator), spaced(queries, _SAMPLE)
    share = _share_linked(points, sample)
    if share < max(_LEAST_SHARE, _FEWEST_LINKED / len(sample)):
        return none
    # Rounded numbers and categories leave gaps too, and do so whichever rows they stand in.
    shuffled = distinct.gather(0, torch.rand(distinct.shape, generator=generator).argsort(0))
    if share < _LEAST_SHARE + 2 * _share_linked(_projected(shuffled, generator), sample):
        return none
    pairs, beyond = _links(points, queries)
    # Rows that are alike by nature differ in their labels about as often as the next nearest do.
    of_pairs, of_beyond = (_disagreement(classes[rows[firsts]][each]) for each in (pairs, beyond))
    if of_pairs > of_beyond / 2:
        return none
    groups = connected(len(firsts), pairs)
    sizes, known = groups.bincount(), groups.bincount(is_labelled[rows[firsts]].double())
    # A few labels among many unlabelled neighbours are a cluster, which new rows will join too.
    is_cluster = (sizes >= _CLUSTER) & (2 * known < sizes)
    in_cluster = is_cluster[groups[pairs[0]]]
    if 2 * len(pairs[0, in_cluster].unique()) > len(pairs[0].unique()):
        return none
    pairs = pairs[:, ~in_cluster]
    first_of = torch.empty_like(firsts).scatter(0, patterns[firsts], firsts)[patterns]
    with_equals = torch.isin(first_of, firsts[pairs]).nonzero()[:, 0]
    return rows[torch.cat([firsts[pairs], torch.stack([with_equals, first_of[with_equals]])], 1)]


def _projected(values: Tensor, generator: torch.Generator) -> Tensor:
    if values.shape[1] > _MOST_WIDTH:
        values = values @ torch.randn(values.shape[1], _MOST_WIDTH, generator=generator)
    return values.double() - values.double().mean(0)


def _share_linked(points: Tensor, queries: Tensor) -> float:
    return len(_links(points, queries)[0][0].unique()) / len(queries)


def _disagreement(classes: Tensor) -> float:
    first, second = classes[:, (classes >= 0).all(0)]
    return float((first != second).sum() / max(1, len(first)))


def _links(points: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """The pairs of near copies; and those of the same rows with their next few neighbours."""
    count = min(_NEIGHBOURS, len(points) // 2)
    found = [
        torch.cdist(points[chunk], points).topk(count + 1, largest=False)
        for chunk in queries.split(max(1, _CELLS_AT_ONCE // len(points)))
    ]
    logs = torch.cat([each.values[:, 1:] for each in found]).clamp(min=1e-6).log()
    neighbours = torch.cat([each.indices[:, 1:] for each in found])
    ranks, jumps = torch.arange(1, count), logs.diff(dim=1)
    dimension = 1 / (ranks * jumps)[:, count // 2 :].mean().clamp(min=1e-3)
    chances = (-dimension * ranks * jumps).exp() * ranks * (ranks + 1)
    least, at = chances.where((-jumps).exp() <= _MOST_RATIO, torch.inf).min(1)
    # Benjamini and Hochberg (1995).
    ordered = least.sort().values
    passed = ordered[ordered <= _FALSE_DISCOVERIES * torch.arange(1, len(least) + 1) / len(least)]
    is_found = least <= (passed[-1] if len(passed) else -1)
    past = torch.arange(count) - at[:, None]

    def pairs(chosen: Tensor) -> Tensor:
        chosen = chosen & is_found[:, None]
        return torch.stack([queries[chosen.nonzero()[:, 0]], neighbours[chosen]])

    return pairs(past <= 0), pairs((past > 0) & (past <= _CLUSTER))
