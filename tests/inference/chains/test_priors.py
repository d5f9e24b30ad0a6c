"""Priors, the loss and soft targets take a chain's posterior, and never count its padding."""

import runpy
from pathlib import Path

import pytest
import torch
from torch.nn.functional import one_hot, pad
from torch.testing import assert_close

import semiprior as sp
from tests.inference.chains.sequences import (
    LENGTHS,
    TAGS,
    chain_of,
    emissions_for,
    gradients,
    listed,
)

INF = torch.inf


def exclusion(tags, p):
    theta = (p[:, None, None] * one_hot(tags, 5)).sum(0).unsqueeze(1)
    return torch.where(torch.eye(5).bool(), theta, 1 - theta).prod(2).sum(1).log().sum()


PRIORS = {
    sp.EntropyPrior: lambda tags, p: p @ p.log(),
    sp.PseudoLabelPrior: lambda tags, p: p.max().log(),
    sp.RenyiPrior: lambda tags, p: (p @ p).log(),
    sp.ExclusionPrior: exclusion,
}


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("prior", PRIORS)
def test_a_prior_equals_enumeration(prior):
    chain, expected = chain_of("BIO"), []
    emissions = emissions_for(chain)
    for scores, length in zip(emissions, LENGTHS, strict=True):
        tags, scores = listed("BIO", chain, scores[:length])
        expected.append(PRIORS[prior](tags, scores.softmax(0)))
    both = prior()(chain(emissions, LENGTHS)), torch.stack(expected)
    assert_close(*both)
    assert_close(*(gradients(each, chain, emissions) for each in both))


@pytest.mark.usefixtures("both_ways")
def test_the_target_prior_is_minus_the_cross_entropy():
    chain, teacher, expected = chain_of("BIO"), chain_of("BIO", -2.0), []
    emissions = emissions_for(chain)
    supervised = pad(emissions_for(chain, 3.0).detach(), (0, 0, 0, 2))
    for own, theirs, length in zip(emissions, supervised, LENGTHS, strict=True):
        p = listed("BIO", teacher, theirs[:length])[1].softmax(0)
        expected.append(p @ listed("BIO", chain, own[:length])[1].log_softmax(0))
    found = sp.TargetPrior()(chain(emissions, LENGTHS), targets=teacher(supervised, LENGTHS))
    both = found, torch.stack(expected)
    assert_close(*both)
    assert_close(*(gradients(each, chain, emissions) for each in both))


def test_targets_that_the_model_rules_out_are_impossible():
    emissions = torch.zeros(2, 5).double()
    strict, free = (sp.Chain(TAGS["BIO"], scheme)(emissions) for scheme in ("BIO", None))
    for model, targets in [
        (strict, free),
        (free.given([0, -1]), free),
        (free, strict.given([2, 2])),
    ]:
        assert sp.TargetPrior()(model, targets=targets) == -INF


@pytest.mark.parametrize("prior", [*PRIORS, sp.TargetPrior])
def test_the_posterior_of_rules_stands_for_its_logits(prior):
    rules = sp.Rules.parse("label y in 0..3")
    logits = torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
    options = {"targets": logits.cos().softmax(1)} if prior is sp.TargetPrior else {}
    posterior = sp.RulePrior(rules).posterior(logits)
    assert_close(prior()(posterior, **options), prior()(logits, **options))


def test_the_loss_is_the_likelihood_and_the_prior():
    chain = chain_of("BIO")
    posterior = chain(emissions_for(chain), LENGTHS)
    labelled, unlabelled, known = posterior[:3], posterior[3:], [0, -1, 1, -100]
    loss = sp.SemiSupervisedLoss(sp.EntropyPrior(), labelled_weight=2, unlabelled_weight=0.5)
    entropy = posterior.entropy()
    expected = -posterior.log_prob(known)[:3] + 2 * entropy[:3] + 0.5 * entropy[3:]
    assert_close(loss(labelled, known, unlabelled), expected.mean())


class Sentences:
    """Of mixed lengths. The first is tagged, and the second in part."""

    def __init__(self, padding=0.0):
        generator = torch.Generator().manual_seed(0)
        self.chain, self.lengths = chain_of("BIO"), torch.tensor([6, 4, 0, *[5, 3, 6] * 9])
        self.inside = torch.arange(6) < self.lengths.unsqueeze(1)
        self.emissions, self.features = torch.randn(2, 30, 6, 5, generator=generator).double()
        self.emissions[~self.inside] = self.features[~self.inside] = padding
        self.known = torch.where(self.inside, -1, 1 if padding else -1)
        self.known[0], self.known[1, 2] = torch.tensor([0, 0, 0, 0, 1, 2]), 4
        self.posterior = self.chain(self.emissions.requires_grad_(), self.lengths)

    def targets(self, features=None, recipe=None, **options):
        return sp.SoftTargets(self.chain, self.known, features, recipe, **options)(self.posterior)


def shares_of(posterior):
    return posterior.mean.sum((0, 1)) / posterior.lengths.sum()


def test_soft_targets_keep_known_tags_and_read_no_padding():
    clean, dirty = Sentences(), Sentences(torch.nan)
    targets = clean.targets(clean.features)
    assert not targets.mean.requires_grad
    assert torch.equal(targets.mean, dirty.targets(dirty.features).mean)
    assert_close(targets.log_prob(clean.known), torch.zeros(30).double())
    assert_close(targets.mean.sum(2), clean.inside.double())
    assert_close(
        targets.marginal("B-b")[1, 1] + targets.marginal("I-b")[1, 1], torch.ones(()).double()
    )


def test_sharpening_raises_each_sequences_probability_to_a_power():
    data = Sentences()
    targets = data.targets(recipe=sp.Recipe(alignment=0, temperature=0.25))[1]
    tags, scores = listed("BIO", data.chain, data.emissions[1, :4], data.known[1].tolist())
    assert_close(targets.log_prob(pad(tags, (0, 2))), (4 * scores).log_softmax(0))


def test_smoothing_moves_a_place_towards_its_neighbours():
    chain, groups = sp.Chain(2), torch.arange(60).view(20, 3) % 2
    features = 5 * groups.unsqueeze(2) + torch.linspace(0, 0.1, 60).view(20, 3, 1)
    known = torch.cat([groups[:-1], torch.full((1, 3), -1)])
    targets = sp.SoftTargets(chain, known, features)(chain(torch.zeros(20, 3, 2)))
    assert targets.log_prob(groups).exp().min() > 0.8


def test_alignment_reaches_the_shares_given_or_those_of_whole_sequences():
    data, recipe = Sentences(), sp.Recipe(alignment_steps=60)
    given = dict(zip(TAGS["BIO"], [5, 2, 1, 1, 1], strict=True))
    for options, wanted in [
        ({"proportions": given}, torch.tensor([0.5, 0.2, 0.1, 0.1, 0.1])),
        ({"label_sample": [[0] * 20 + [3, -1]]}, sp.shrunk_proportions([24, 1, 1, 1, 0])),
    ]:
        found = shares_of(data.targets(recipe=recipe, **options))
        assert_close(found.float(), wanted, atol=5e-3, rtol=0)


def test_alignment_does_not_overshoot_where_places_move_together():
    chain = sp.Chain(2, allowed=[(0, 0), (1, 1)])
    targets = sp.SoftTargets(chain, torch.full((1, 30), -1), proportions=[0.7, 0.3])
    assert abs(shares_of(targets(chain(torch.zeros(1, 30, 2))))[0] - 0.7) < 0.02


def test_without_a_whole_sequence_nothing_is_aligned():
    data = Sentences()
    data.known[0, 0] = -1
    assert torch.equal(data.targets().mean, data.targets(recipe=sp.Recipe(alignment=0)).mean)


def soft(data, known):
    return sp.SoftTargets(data.chain, known)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda data: sp.EntropyPrior(data.chain), "in place of logits"),
        (lambda data: sp.SemiSupervisedLoss(sp.EntropyPrior(), data.chain), "leave the chain out"),
        (lambda data: sp.LearnedPrior(5)(data.posterior), "The priors that take one"),
        (lambda data: sp.TargetPrior()(data.posterior, targets=data.posterior.mean), "marginals"),
        (lambda data: sp.TargetPrior()(data.posterior[:2], targets=data.targets()[1:3]), "other"),
        (lambda data: sp.TargetPrior()(data.emissions, targets=data.targets()), "a posterior"),
        (lambda data: soft(data, data.known)(data.emissions), "this chain's `posterior"),
        (lambda data: soft(data, data.known[0])(data.posterior), "all sequences"),
        (lambda data: soft(data, torch.full((30, 6), 2))(data.posterior), "row 0 of `known`"),
        (lambda data: soft(data, data.known)(data.chain(data.emissions.log())), "NaN"),
        (lambda data: data.targets(data.features[:, 0]), "features for each place"),
        (lambda data: data.targets(data.features.log()), "finite features"),
        (lambda data: data.targets(recipe=sp.Recipe(spreading=1)), "`spreading`"),
        (lambda data: data.targets(proportions={"B-c": 1}), "`B-c` is not a value"),
    ],
)
def test_what_does_not_fit_a_chain_is_refused(use, message):
    with pytest.raises((TypeError, ValueError, sp.DataError), match=message):
        use(Sentences())


def test_untagged_sentences_help_in_the_example():
    path = Path(__file__).parents[3] / "examples" / "tagging.py"
    example = runpy.run_path(str(path), run_name="__main__")
    assert example["helped"] > example["alone"]
