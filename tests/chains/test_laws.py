"""A chain's posterior equals enumeration, on the kernel and in plain torch."""

import pytest
import torch
from torch.nn.functional import one_hot, pad
from torch.testing import assert_close

from tests.chains.sequences import GRAMMARS, chain_of, listed

LENGTHS = [4, 0, 1, 3, 2, 4]
INF = torch.inf
pytestmark = pytest.mark.usefixtures("both_ways")


def emissions_for(chain, scale=1.0, dtype=torch.float64):
    """Some are −∞, and the padding holds the worst that it can."""
    generator = torch.Generator().manual_seed(0)
    shape = (len(LENGTHS), max(LENGTHS), len(chain.tags))
    emissions = scale * torch.randn(shape, generator=generator, dtype=dtype)
    emissions[3:][torch.rand(shape, generator=generator)[3:] < 0.15] = -INF
    for row, length in enumerate(LENGTHS):
        emissions[row, length:] = [torch.nan, INF, -INF][row % 3]
    return emissions.requires_grad_()


def known_for(chain):
    known = torch.randint(-6, len(chain.tags), (6, 4), generator=torch.Generator().manual_seed(3))
    return known.clamp(min=-1)


def by_listing(kind, chain, emissions, known):
    """Each query's answer, for all rows."""
    rows = []
    for scores, length, given in zip(emissions, LENGTHS, known.tolist(), strict=True):
        tags, scores = listed(kind, chain, scores[:length], given)
        log_p = scores.log_softmax(0)
        mean = (log_p.exp()[:, None, None] * one_hot(tags, len(chain.tags))).sum(0)
        best, order = log_p.sort(descending=True)
        top = pad(tags[order[:5]], (0, 4 - length, 0, 5 - len(order[:5])), value=-1)
        answers = {
            "log_partition": scores.logsumexp(0),
            "mean": pad(mean, (0, 0, 0, 4 - length)),
            "entropy": -(log_p.exp() * log_p).sum(),
            "renyi": -(3 * log_p).logsumexp(0) / 2 if len(tags) else scores.sum(),
            "min-entropy": -best[:1].sum(),
            "top": pad(best[:5], (0, 5 - len(best[:5])), value=-INF),
            "top tags": top,
            "mode": top[0],
        }
        rows.append(answers)
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}


def by_chain(posterior):
    return {
        "log_partition": posterior.log_partition,
        "mean": posterior.mean,
        "entropy": posterior.entropy(),
        "renyi": posterior.renyi_entropy(3),
        "min-entropy": posterior.renyi_entropy(INF),
        **dict(zip(["top", "top tags"], posterior.topk(5), strict=True)),
        "mode": posterior.mode,
    }


def gradients(values, chain, emissions, **options):
    weights = torch.rand(values.shape, generator=torch.Generator().manual_seed(2)).to(values)
    total = torch.where(values.isneginf(), 0, weights * values).sum()
    sources = [emissions, *chain.parameters()]
    return torch.autograd.grad(total, sources, retain_graph=True, materialize_grads=True, **options)


@pytest.mark.parametrize("scales", [(1, 1), (90, 1), (1e4, 1), (1, 1e3)], ids=str)
@pytest.mark.parametrize("kind", GRAMMARS)
def test_every_query_and_its_gradient_equal_enumeration(kind, scales):
    chain = chain_of(kind, scales[1])
    emissions, known = emissions_for(chain, scales[0]), known_for(chain)
    free = chain.posterior(emissions, LENGTHS)
    totals = []
    for posterior, given in [(free, torch.full_like(known, -1)), (free.given(known), known)]:
        found, expected = by_chain(posterior), by_listing(kind, chain, emissions, given)
        totals.append(expected["log_partition"])
        if given is known:
            found["log_prob"] = free.log_prob(known)
            expected["log_prob"] = torch.where(totals[1] > -INF, totals[1] - totals[0], -INF)
        assert_close(found, expected)
        for name in (name for name in found if found[name].is_floating_point()):
            slopes = (gradients(each[name], chain, emissions) for each in (found, expected))
            assert_close(*slopes, msg=lambda text, name=name: f"{name}: {text}")
