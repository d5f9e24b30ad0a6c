"""A chain's posterior equals enumeration, on the kernel and in plain torch."""

import pytest
import torch
from scipy.stats import chisquare
from torch.nn.functional import one_hot, pad
from torch.testing import assert_close

import semiprior as sp
from tests.inference.chains.sequences import (
    GRAMMARS,
    LENGTHS,
    chain_of,
    emissions_for,
    gradients,
    listed,
    randomised,
    recursion,
)

INF = torch.inf
pytestmark = pytest.mark.usefixtures("both_ways")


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


@pytest.mark.slow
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


@pytest.mark.parametrize("kind", ["BIO", "pairs"])
def test_a_whole_sequence_has_its_listed_probability_and_gradient(kind):
    chain = chain_of(kind)
    emissions = emissions_for(chain)
    tags, scores = listed(kind, chain, emissions[3, :3])
    found = chain.posterior(emissions[3], 3).log_prob(pad(tags, (0, 1), value=99))
    expected = scores.log_softmax(0)
    assert_close(found, expected)
    assert_close(*(gradients(each, chain, emissions) for each in (found, expected)))


def test_a_forbidden_sequence_has_no_probability_and_no_gradient():
    chain, emissions = chain_of("BIO"), torch.zeros(2, 2, 5).double().requires_grad_()
    found = chain.posterior(emissions).log_prob(chain.encode([["O", "I-a"], ["I-b", None]]))
    assert found.tolist() == [-INF, -INF]
    slopes = torch.autograd.grad(found.sum(), [emissions, *chain.parameters()])
    assert not any(each.any() for each in slopes)


@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("count", [1, 8, 17])
def test_long_sequences_equal_a_plain_recursion(count, scale):
    chain, lengths = randomised(sp.Chain(count), 2.0), [90, 41]
    generator = torch.Generator().manual_seed(0)
    emissions = (scale * torch.randn(2, 90, count, generator=generator).double()).requires_grad_()
    posterior = chain.posterior(emissions, lengths)
    rows = [scores[:length] for scores, length in zip(emissions, lengths, strict=True)]
    totals = torch.stack([recursion(chain, row) for row in rows])
    best = torch.stack([recursion(chain, row, torch.amax) for row in rows])
    found, expected = posterior.log_prob(posterior.mode), best - totals
    assert_close((posterior.log_partition, found), (totals, expected))
    assert_close(*(gradients(each, chain, emissions) for each in (found, expected)))


@pytest.mark.parametrize("gap", [150.0, 800.0, 1e4])
def test_a_prefix_too_faint_for_a_float_counts_when_the_others_end(gap):
    chain = sp.Chain(2, allowed=[(0, 0), (1, 1)])
    emissions = torch.zeros(12, 2).double()
    emissions[:-1, 1], emissions[-1, 0] = -gap, -INF
    posterior = chain.posterior(emissions)
    assert_close(posterior.log_partition.item(), -11 * gap)
    assert_close(posterior.mean, one_hot(torch.ones(12).long()).double())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_lowest_float_masks_as_minus_infinity_does(dtype):
    chain, results = chain_of("BIO"), []
    for lowest in (-INF, torch.finfo(dtype).min):
        emissions = torch.randn(6, 5, generator=torch.Generator().manual_seed(0), dtype=dtype)
        emissions[:3, 1:3] = lowest
        posterior = chain.posterior(emissions.requires_grad_())
        values = posterior.entropy() + posterior.log_partition
        results.append([values, posterior.mode, gradients(values, chain, emissions)])
    assert_close(*results)


def test_the_second_derivative_of_a_log_probability():
    chain = chain_of("BIO")
    emissions, known = emissions_for(chain), [-1, 1, -1, -1]
    found = chain.posterior(emissions[0]).log_prob(known)
    part, whole = (listed("BIO", chain, emissions[0], each)[1] for each in (known, ()))

    def second(value):
        slopes = gradients(value, chain, emissions, create_graph=True)
        return gradients(torch.cat([each.flatten() for each in slopes]), chain, emissions)

    assert_close(second(found), second(part.logsumexp(0) - whole.logsumexp(0)))


@pytest.mark.parametrize("shift", [0, 500], ids=["scaled", "in logarithms"])
def test_samples_come_as_often_as_they_should(shift):
    torch.manual_seed(0)
    chain, emissions = chain_of("BIO", 0.3), 0.3 * torch.randn(2, 4, 5).double()
    emissions[:, 0, 4] = -shift  # no sequence begins with that tag
    known = [[-1, -1, -1, -1], [-1, 2, -1, -1]]
    drawn = chain.posterior(emissions, [2, 3]).given(known).sample((3000,))
    for row, length in enumerate([2, 3]):
        tags, scores = listed("BIO", chain, emissions[row, :length], known[row])
        counts = (drawn[:, row, None] == pad(tags, (0, 4 - length), value=-1)).all(2).sum(0)
        assert counts.sum() == 3000
        assert chisquare(counts, 3000 * scores.softmax(0).detach()).pvalue > 1e-3


def test_a_nan_spoils_its_own_sequence_and_no_other():
    chain, emissions = chain_of("BIO"), torch.zeros(2, 3, 5).double()
    emissions[0, 1, 0] = torch.nan
    posterior = chain.posterior(emissions)
    values = [posterior.log_prob([1, 2, 0]), posterior.entropy(), posterior.mean[:, 0, 0]]
    assert [each.isnan().tolist() for each in values] == [[True, False]] * 3
    assert (posterior.mode == -1).all(1).tolist() == [True, False]


@pytest.mark.parametrize("batch", [(), (0,), (2, 3)], ids=str)
@pytest.mark.parametrize("length", [0, 2])
def test_any_leading_shape(batch, length):
    chain = chain_of("BIO")
    posterior = chain.posterior(torch.zeros(*batch, length, 5).double())
    assert posterior.mean.shape == (*batch, length, 5)
    assert posterior.marginal("O").shape == posterior.mode.shape == (*batch, length)
    assert posterior.log_prob(posterior.sample((4,))).shape == (4, *batch)
    assert posterior.entropy().shape == posterior.renyi_entropy(2).shape == batch
    assert [each.shape for each in posterior.topk(2)] == [(*batch, 2), (*batch, 2, length)]
