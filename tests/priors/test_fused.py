"""A prior's value and gradient in one call, against autograd in double precision."""

import pytest
import torch

import semiprior as sp

COUNT = "label x[1..30]\ncount(x[i] for i in 1..30) = 3"
PRIORS = {
    "circuit": lambda: sp.RulePrior(sp.Rules.parse(COUNT)),
    "soft rule": lambda: sp.RulePrior(sp.Rules.parse(f"{COUNT}\nsoft 0.9: x[1] -> x[2]")),
    "tempered": lambda: sp.RulePrior(sp.Rules.parse(COUNT), 2.0),
    "entropy": lambda: sp.EntropyPrior(sp.Rules.parse(COUNT)),
}


@pytest.mark.parametrize("shape", [(5,), (3000,), (2, 3), (0,)], ids=str)
@pytest.mark.parametrize("name", PRIORS)
def test_one_call_gives_what_autograd_does(name, shape):
    prior, random = PRIORS[name](), torch.Generator().manual_seed(0)
    logits = 3 * torch.randn(*shape, 30, generator=random)
    logits[:1] *= 40  # such a row takes the slower pass
    exact = logits.double().requires_grad_()
    expected = prior.log_prob(exact)
    values, gradient = prior.log_prob_and_grad(logits.requires_grad_())
    torch.testing.assert_close(values, expected.float(), rtol=1e-4, atol=1e-4)
    (wanted,) = torch.autograd.grad(expected.sum(), exact)
    torch.testing.assert_close(gradient, wanted.float(), rtol=1e-3, atol=1e-4)
    with pytest.raises(RuntimeError, match="does not require grad"):
        gradient.sum().backward()


def test_logits_of_another_width_are_refused():
    with pytest.raises(sp.SemipriorError, match="30 logits"):
        PRIORS["circuit"]().log_prob_and_grad(torch.zeros(2, 29))
