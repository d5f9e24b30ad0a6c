"""Priors inside a transformers model, and with its mark for no label."""

import numpy as np
import pytest
import torch

import semiprior as sp
from tests.enumeration import evaluated_by
from tests.priors import test_in_pytorch as in_pytorch
from tests.priors.test_in_pytorch import INPUTS, TEXT

transformers = pytest.importorskip("transformers")

LOGITS = torch.randn(3, 5, generator=torch.Generator().manual_seed(0))
WHOLE = [[1, 1, 0, 2], [0, 0, 1, 0]]


def rules():
    return sp.Rules.parse(TEXT)


PRIORS = in_pytorch.PRIORS | {
    "blocks": lambda: sp.RulePrior(evaluated_by(TEXT, "blocks")),
    "renyi": lambda: sp.RenyiPrior(rules()),
    "relaxed": lambda: sp.RelaxedPrior(rules(), torch.sqrt),
    "weighted labels": lambda: sp.WeightedPrior(rules(), WHOLE, [1, 3], learn=True),
    "fitted": lambda: sp.LearnedPrior(rules()).fit_labels(WHOLE),
    "target": lambda: sp.TargetPrior(rules()),
    "gaussian": lambda: sp.GaussianMixturePrior((0, 1), 1),
    "output": lambda: sp.OutputPrior(np.random.default_rng(0).normal(size=(12, 5))),
    "loss": lambda: sp.SemiSupervisedLoss(sp.LearnedPrior(rules())),
    "independent loss": lambda: sp.SemiSupervisedLoss(sp.RulePrior(rules()), output="independent"),
}


class Config(transformers.PretrainedConfig):
    model_type = "tiny"


class Tiny(transformers.PreTrainedModel):
    config_class = Config

    def __init__(self, config, build=torch.nn.Identity):
        super().__init__(config)
        self.layer = torch.nn.Linear(2, 5)
        self.prior = build()
        self.post_init()


def values_of(prior):
    if isinstance(prior, sp.SemiSupervisedLoss):
        return prior(LOGITS, INPUTS, LOGITS, INPUTS)
    if isinstance(prior, sp.TargetPrior):
        return prior(LOGITS, INPUTS, targets=LOGITS.sigmoid())
    return prior(LOGITS[:, :2] if isinstance(prior, sp.GaussianMixturePrior) else LOGITS, INPUTS)


def assert_same(found, expected):
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)
    assert torch.equal(values_of(found), values_of(expected))


def test_every_prior_is_tried():
    public = [getattr(sp, name) for name in sp.__all__ if name.endswith("Prior")]
    assert set(public) - {type(build()) for build in PRIORS.values()} == {sp.Prior}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", PRIORS)
def test_a_trained_prior_comes_back_as_it_was_saved(name, dtype, tmp_path):
    model = Tiny(Config(), PRIORS[name])
    for parameter in model.prior.parameters():
        parameter.detach().mul_(0.7)
    model.save_pretrained(tmp_path)
    assert_same(Tiny.from_pretrained(tmp_path, PRIORS[name], dtype=dtype).prior, model.prior)


@pytest.mark.parametrize("name", PRIORS)
def test_a_prior_that_the_file_lacks_is_as_it_was_built(name, tmp_path):
    Tiny(Config()).save_pretrained(tmp_path)
    assert_same(Tiny.from_pretrained(tmp_path, PRIORS[name]).prior, PRIORS[name]())


def test_a_file_of_another_layout_is_refused(tmp_path):
    Tiny(Config(), lambda: sp.RulePrior(sp.Rules.parse("label a, b"))).save_pretrained(tmp_path)
    with pytest.raises(sp.RulesError, match="another logit layout"):
        Tiny.from_pretrained(tmp_path, lambda: sp.RulePrior(sp.Rules.parse("label b, a")))


USES = {
    "log_prob": lambda known: PRIORS["circuit"]().posterior(LOGITS, known).log_prob(known),
    "given": lambda known: PRIORS["listed"]().posterior(LOGITS, known).given(known).mean,
    "fuzzy": lambda known: PRIORS["fuzzy"]()(LOGITS, known),
    "loss": lambda known: PRIORS["loss"]()(LOGITS, known),
    "independent loss": lambda known: PRIORS["independent loss"]()(LOGITS, known),
    "softmax loss": lambda known: sp.SemiSupervisedLoss(sp.EntropyPrior())(LOGITS, known[:, 1]),
    "fit_labels": lambda known: sp.LearnedPrior(rules()).fit_labels(known)(LOGITS),
    "soft targets": lambda known: sp.SoftTargets(rules(), known)(LOGITS),
}


@pytest.mark.parametrize("use", USES)
def test_minus_100_means_unknown(use):
    marked = INPUTS.masked_fill(INPUTS == -1, -100)
    assert torch.equal(USES[use](marked), USES[use](INPUTS))
    assert (marked == -100).any()


def test_other_negative_positions_are_still_refused():
    with pytest.raises(sp.DataError, match="not -99"):
        USES["loss"](INPUTS.masked_fill(INPUTS == -1, -99))


@pytest.mark.slow
@pytest.mark.parametrize("is_saved", [True, False])
def test_a_chain_keeps_its_transitions_and_its_scheme(is_saved, tmp_path):
    def build():
        return sp.Chain(["O", "B-a", "I-a", "B-b", "I-b"], "BIO")

    chain = build()
    if is_saved:
        torch.nn.init.normal_(chain.transitions)
    Tiny(Config(), lambda: chain if is_saved else torch.nn.Identity()).save_pretrained(tmp_path)
    found = Tiny.from_pretrained(tmp_path, build).prior
    assert torch.equal(found(LOGITS).mean, chain(LOGITS).mean)
