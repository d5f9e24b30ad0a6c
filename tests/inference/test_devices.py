"""The Triton kernel and the plain torch path, through the laws that the CPU kernel obeys."""

import os
import subprocess
import sys

import pytest
import torch

import semiprior as sp
from semiprior.inference import operators
from semiprior.inference.gpu import passes
from tests.enumeration import evaluated_by
from tests.priors import test_laws as laws

WIDE = "input a\nlabel x[1..40]\nlabel y[1..4] in 1..4\ndistinct(y[i] for i in 1..4)\n"
WIDE += "a -> count(x[i] for i in 1..40) = 3"


@pytest.fixture(params=["torch", "triton"])
def kernel(request, monkeypatch):
    """With a GPU the passes run there; without one, Triton's interpreter stands in."""
    if request.param == "triton":
        pytest.importorskip("triton")
    monkeypatch.setattr(operators, "KERNEL", request.param)
    if torch.cuda.is_available():
        circuits = passes._circuits
        monkeypatch.setattr(
            passes, "_circuits", lambda k, _, *rest: map(OnGpu, circuits(k, "cuda", *rest))
        )
    return request.param


class OnGpu:
    def __init__(self, circuit):
        self.circuit = circuit

    def __getattr__(self, name):
        def call(*tensors):
            results = getattr(self.circuit, name)(*(tensor.cuda() for tensor in tensors))
            return results.cpu() if torch.is_tensor(results) else [each.cpu() for each in results]

        return call


@pytest.mark.slow
@pytest.mark.parametrize(
    "law",
    [
        laws.test_log_q_and_its_gradient,
        laws.test_partition_and_marginals,
        laws.test_loss_of_partly_labelled_rows,
        laws.test_entropy_and_its_gradient,
        laws.test_mode_is_a_best_valid_label_even_among_ties,
    ],
    ids=lambda law: law.__name__,
)
def test_the_laws(kernel, law):
    is_mode = "mode" in law.__name__
    for seed in range(4 if kernel == "triton" else 24):
        scale = [0 if is_mode else 30, 1e4, 1][seed % 3]
        extra = [1.0] if law is laws.test_log_q_and_its_gradient else []
        dtype = [torch.float32, torch.float64][seed % 2]
        law.hypothesis.inner_test("circuit", seed, scale, dtype, *extra)


def test_a_nan_stays_in_its_row(kernel):
    laws.test_a_nan_comes_out_in_its_own_row_only.hypothesis.inner_test("circuit", 3, torch.float32)


def test_second_derivatives(monkeypatch):
    monkeypatch.setattr(operators, "KERNEL", "torch")
    for seed in range(3):
        laws.test_derivatives_match_finite_differences.hypothesis.inner_test("circuit", seed)


@pytest.mark.slow
def test_many_tiles_and_blocks_give_what_the_cpu_kernel_does(kernel, monkeypatch):
    prior, generator = sp.RulePrior(sp.Rules.parse(WIDE)), torch.Generator().manual_seed(0)
    logits = torch.randn(35, 56, generator=generator)
    inputs = torch.randint(-1, 2, (35, 45), generator=generator)

    def results():
        posterior = prior.posterior(logits, inputs)
        return posterior.mean, posterior.mode

    found = results()
    monkeypatch.setattr(operators, "KERNEL", "")
    torch.testing.assert_close(found, results())


@pytest.mark.parametrize("evaluator", ["listed", "circuit"])
def test_no_value_is_read_on_the_host(evaluator):
    """Meta tensors have no values, so any step that needed one would raise."""
    prior = sp.RulePrior(evaluated_by("input a\nlabel b, c\nsoft 0.9: a -> b\nb -> c", evaluator))
    logits = torch.empty(5, 2, device="meta", requires_grad=True)
    known = torch.empty(5, 3, dtype=torch.long, device="meta")
    posterior = prior.posterior(logits, known)
    (prior.log_prob(logits, known) + posterior.log_prob(known)).sum().backward()
    assert logits.grad.is_meta and posterior.mode.shape == (5, 3)
    if evaluator == "circuit":
        program = prior.space.evaluator._program
        extended = prior.space.extended(logits.detach())
        assert passes.log_partition("torch", extended, known, *program, True)[1].is_meta
        assert passes.mode("torch", extended, known, *program).is_meta


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from semiprior.inference.gpu.kernel import evaluate
for real, is_max, rows in [("*fp32", False, 1), ("*fp64", False, 32), ("*fp32", True, 4)]:
    types = [real, "*i64", *["*i32"] * 5, "*fp64", real, "*fp64", "*i64" if is_max else real]
    types += ["i32"] * 7 + ["constexpr"] * 3
    fixed = {"ROWS": rows, "GATES": 256 // rows, "IS_MAX": is_max}
    signature = dict(zip(evaluate.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(evaluate, signature, fixed)
    assert triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 8}).asm["cubin"]
"""


@pytest.mark.slow
def test_the_kernel_compiles_for_a_gpu(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMPILE], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
