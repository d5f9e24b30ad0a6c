"""The pass in plain floats proves each row exact or hands it on."""

from dataclasses import astuple

import numpy as np
import pytest
import torch

import semiprior as sp
from semiprior.inference.cpu import passes, threads
from semiprior.inference.cpu.passes import CircuitKernel
from semiprior.inference.cpu.program import Program, column_table


def taxonomy(labels, random):
    """A tree with some second parents, so that gates split the same columns in several ways."""
    edges = [(child, random.integers(child // 2, child)) for child in range(1, labels)]
    edges += [(child, random.integers(child)) for child in range(9, labels, 23)]
    return f"label x[0..{labels - 1}]\n" + "\n".join(f"x[{a}] -> x[{b}]" for a, b in edges)


TEXTS = {
    "taxonomy": taxonomy(150, np.random.default_rng(0)),
    "count": "label x[1..200]\ncount(x[i] for i in 1..200) = 3",
    "path": "label x[1..60] in 1..4\nfor i in 1..59: x[i] != x[i + 1]",
}


@pytest.fixture(scope="module", params=TEXTS)
def prior(request):
    return sp.RulePrior(sp.Rules.parse(TEXTS[request.param]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [1, 4, 15, 300, 1e6])
def test_every_row_agrees_with_the_pass_that_cannot_underflow(prior, dtype, spread):
    evaluator, random = prior.space.evaluator, np.random.default_rng(0)
    logits = (spread * random.normal(size=(40, prior.rules.width))).astype(dtype)
    known = prior.posterior(torch.zeros(40, prior.rules.width)).sample().numpy()
    known[random.random(known.shape) > np.linspace(0, 1, 40)[:, None]] = -1
    known[::7, :4] = 1
    tolerance = 2e-5 if dtype is np.float32 else 1e-11
    for normalise, ours in [
        (False, evaluator._kernel.log_partition),
        (True, evaluator._kernel.log_q),
    ]:
        wanted = passes.log_partition(evaluator._arrays, logits, known, normalise)
        for found, expected in zip(ours(logits, known), wanted, strict=True):
            np.testing.assert_allclose(found, expected, tolerance, tolerance)


FREE = [
    "label k[1..30] in 1..3\nlabel a[1..31]\nfor i in 1..30: a[i] -> (k[i] = 2 and a[i + 1])",
    "label x[1..30]\ncount(x[i] for i in 1..30) >= 2",
]


@pytest.mark.parametrize("spread", [1, 15, 300])
@pytest.mark.parametrize("text", [*TEXTS.values(), *FREE], ids=range(len(TEXTS) + len(FREE)))
def test_log_q_is_the_same_without_the_gates_that_allow_everything(text, spread):
    rules = sp.Rules.parse(text)
    program = Program(column_table(rules.theory.columns), *astuple(rules.compiled))
    logits = spread * np.random.default_rng(0).normal(size=(40, rules.width))
    wanted = passes.log_partition(program, logits, np.empty((40, 0), np.int64), True)
    for found, expected in zip(CircuitKernel(program).log_q(logits), wanted, strict=True):
        np.testing.assert_allclose(found, expected, 1e-11, 1e-11)


def test_ordinary_logits_need_no_second_pass(prior, monkeypatch):
    monkeypatch.setattr(passes, "log_partition", None)
    logits = torch.randn(64, prior.rules.width, generator=torch.Generator().manual_seed(0))
    assert prior.log_prob(logits).isfinite().all()


def test_a_kept_graph_gives_each_gradient_anew(prior):
    logits = torch.randn(3, prior.rules.width, requires_grad=True)
    labels = prior.posterior(logits).sample()
    for values in (prior.log_prob(logits), prior.posterior(logits).log_prob(labels)):
        weights = torch.tensor([1.0, -2.0, 3.0])
        (first,) = torch.autograd.grad(values, logits, weights, retain_graph=True)
        (second,) = torch.autograd.grad(values.sum(), logits)
        torch.testing.assert_close(first, weights[:, None] * second, atol=1e-5, rtol=1e-4)


def test_an_error_on_any_thread_reaches_the_caller(monkeypatch):
    def work(rows):
        if rows[-1, 0] == 999:
            raise MemoryError

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with pytest.raises(MemoryError):
        threads.parallel_rows(work, 10**6, np.arange(1000)[:, None])


@pytest.mark.parametrize("spread", [1, 300])
def test_the_fast_path_for_float32_gives_what_the_long_way_does(prior, spread):
    random = torch.Generator().manual_seed(0)
    logits = spread * torch.randn(37, prior.rules.width, generator=random)
    labels = prior.posterior(logits / spread).sample()
    labels[::3, ::2], labels[1::9], weights = -1, 1, torch.linspace(-1, 1, 74)[::2]
    assert prior.space.evaluator.fast_log_prob(logits, labels) is not None
    for function in (prior.log_prob, lambda each: prior.posterior(each).log_prob(labels)):
        found = []
        for each in (logits.clone().requires_grad_(), logits.double().requires_grad_()):
            values = function(each)
            (gradients,) = torch.autograd.grad(values, each, weights.to(each))
            found.append((values.float(), gradients.float()))
        torch.testing.assert_close(*found, rtol=1e-4, atol=2e-3 if spread > 1 else 1e-4)
