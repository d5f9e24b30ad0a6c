"""Priors do what PyTorch users expect of a module."""

import copy
import os
import pickle
import subprocess
import sys

import pytest
import torch

import semiprior as sp
from tests.enumeration import evaluated_by

TEXT = "input a\nlabel b, c\nlabel k in 1..3\nsoft 0.8: a -> b\nc -> k = 1"
INPUTS = torch.tensor([[1, -1, 0, -1], [0, 1, -1, 0], [-1, 0, 1, 0]])
COUNT = "label x[1..70]\ncount(x[i] for i in 1..70) = 20"
PRIORS = {
    "listed": lambda: sp.RulePrior(evaluated_by(TEXT, "listed")),
    "circuit": lambda: sp.RulePrior(evaluated_by(TEXT, "circuit")),
    "tempered": lambda: sp.RulePrior(evaluated_by(TEXT, "circuit"), temperature=2),
    "entropy": lambda: sp.EntropyPrior(evaluated_by(TEXT, "circuit")),
    "pseudo-label": lambda: sp.PseudoLabelPrior(evaluated_by(TEXT, "circuit")),
    "exclusion": sp.ExclusionPrior,
    "fuzzy": lambda: sp.FuzzyPrior(sp.Rules.parse(TEXT)),
    "noise": lambda: sp.NoisePrior(sp.Rules.parse(TEXT)),
    "weighted": lambda: sp.WeightedPrior(sp.Rules.parse(TEXT), factors={"b": 0.3}),
    "learned": lambda: sp.LearnedPrior(sp.Rules.parse(TEXT)),
}


@pytest.fixture(params=PRIORS)
def prior(request):
    return PRIORS[request.param]()


def value_and_gradient(function, width=5, rows=3):
    logits = torch.randn(rows, width, generator=torch.Generator().manual_seed(0)).requires_grad_()
    values = function(logits)
    return values, torch.autograd.grad(values.sum(), logits)[0]


@pytest.mark.slow
def test_compiled_whole(prior):
    torch.compiler.reset()
    compiled = torch.compile(prior, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(
        value_and_gradient(lambda logits: compiled(logits, INPUTS)),
        value_and_gradient(lambda logits: prior(logits, INPUTS)),
    )


@pytest.mark.slow
def test_the_posterior_compiled_whole_by_inductor():
    prior = PRIORS["circuit"]()

    def loss(logits):
        posterior = prior.posterior(logits, INPUTS)
        return posterior.log_prob(INPUTS) + posterior.mode.sum(1) + prior.log_prob(logits, INPUTS)

    compiled = torch.compile(loss, fullgraph=True)
    torch.testing.assert_close(value_and_gradient(compiled), value_and_gradient(loss))


def test_autocast_no_grad_and_copies_change_nothing(prior):
    expected = value_and_gradient(lambda logits: prior(logits, INPUTS))
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(value_and_gradient(lambda x: prior(x, INPUTS)), expected)
    for twin in (copy.deepcopy(prior).to("cpu"), pickle.loads(pickle.dumps(prior))):
        torch.testing.assert_close(value_and_gradient(lambda x, p=twin: p(x, INPUTS)), expected)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not prior(torch.zeros(3, 5, requires_grad=True), INPUTS).requires_grad


def test_a_vectorised_jacobian():
    prior, logits = PRIORS["circuit"](), torch.randn(3, 5)
    each, together = (
        torch.autograd.functional.jacobian(lambda x: prior(x, INPUTS), logits, vectorize=at_once)
        for at_once in (False, True)
    )
    torch.testing.assert_close(together, each)


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_row_gets_the_same_result_in_any_batch(two_threads, dtype):
    """Single rows are copied cell by cell; a large batch by squares, and on several threads."""
    prior, generator = sp.RulePrior(sp.Rules.parse(COUNT)), torch.Generator().manual_seed(0)
    logits = torch.randn(4099, 70, generator=generator, dtype=dtype)
    known = torch.randint(-12, 2, (4099, 70), generator=generator).clamp(min=-1)

    def results(rows):
        posterior = prior.posterior(logits[rows]).given(known[rows])
        return posterior.log_partition, posterior.mean, posterior.mode

    whole = results(slice(None))
    for row in range(0, 4099, 241):
        assert all(map(torch.equal, results(row), (each[row] for each in whole)))


class Scored(torch.utils.data.Dataset):
    def __init__(self):
        self.prior, self.logits = sp.RulePrior(sp.Rules.parse(COUNT)), torch.randn(2, 1024, 70)

    def __len__(self):
        return 2

    def __getitem__(self, at):
        torch.set_num_threads(2)
        return self.prior.log_prob(self.logits[at]).numpy()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_data_loaders_after_the_threads_have_started(two_threads):
    scored = Scored()
    expected = [scored[0].tolist(), scored[1].tolist()]
    loader = torch.utils.data.DataLoader(
        scored, None, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert [values.tolist() for values in loader] == expected


NARROW = f"""
import math, torch, semiprior as sp
prior = sp.RulePrior(sp.Rules.parse({COUNT!r}))
found = prior.log_prob(torch.zeros(40, 70))
assert torch.allclose(found, torch.tensor(math.log(math.comb(70, 20) / 2**70)))
"""


@pytest.mark.slow
def test_a_processor_with_only_128_bit_vectors(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", NARROW], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
