import copy
import pickle
import threading

import pandas as pd
import pytest
import torch

import semiprior as sp
from tests.enumeration import evaluated_by

TEXT = """input wet
label swims, flies
label kind in {bird, fish, cat}
swims -> wet
flies -> kind = bird"""


@pytest.fixture(params=["listed", "circuit", "blocks"])
def prior(request):
    return sp.RulePrior(evaluated_by(TEXT, request.param))


@pytest.mark.parametrize("batch", [(), (0,), (2, 3)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_any_leading_shape_and_dtype(prior, batch, dtype):
    logits, inputs = torch.zeros(*batch, 5, dtype=dtype), torch.tensor([1, -1, -1, -1])
    posterior = prior.posterior(logits, inputs=inputs)
    log_q = prior.log_prob(logits, inputs=inputs)
    torch.testing.assert_close(log_q.exp(), torch.full(batch, 4 / 6, dtype=dtype))
    assert (posterior.mean.shape, posterior.mean.dtype) == (logits.shape, dtype)
    assert posterior.mode.shape == (*batch, 4)
    assert [part.shape for part in posterior.topk(2)] == [(*batch, 2), (*batch, 2, 4)]
    samples = posterior.sample((4, 2))
    assert samples.shape == (4, 2, *batch, 4)
    torch.testing.assert_close(
        posterior.log_prob(samples).exp(), torch.full((4, 2, *batch), 1 / 8, dtype=dtype)
    )


def test_a_logit_of_minus_infinity_rules_a_value_out(prior):
    logits = torch.tensor([[1.0, 2.0, -torch.inf, 1.0, 0.0]], requires_grad=True)
    posterior = prior.posterior(logits, inputs=pd.DataFrame({"wet": ["no"]}))
    assert posterior.mode.tolist() == [[0, 0, 0, 1]]
    fish = torch.tensor(1.0).sigmoid()
    torch.testing.assert_close(posterior.mean[0], torch.tensor([0, 0, 0, fish, 1 - fish]))
    assert torch.autograd.grad(posterior.entropy(), logits)[0].isfinite().all()


def test_labels_given_twice_must_agree(prior):
    swimmer = prior.posterior(torch.zeros(5), inputs=[1, -1, -1, -1]).given([1, 1, -1, -1])
    assert swimmer.log_prob([1, 1, -1, -1]) == 0
    assert swimmer.log_prob([1, 0, -1, -1]) == -torch.inf
    assert (swimmer.given([1, 0, -1, -1]).mode == -1).all()


@pytest.mark.parametrize(
    ("logits", "inputs", "message"),
    [
        (torch.zeros(2, 4), [1, 0, 0, 0], "need 5 logits"),
        (torch.zeros(2, 5), None, "have inputs"),
        (torch.zeros(2, 5), [1, 0], "with 4 columns"),
        (torch.zeros(2, 5), [2, 0, 0, 0], "`wet` takes positions from 0 to 1"),
        (torch.zeros(2, 5), torch.zeros(3, 4).long(), "one assignment for each row"),
        (torch.zeros(2, 5).long(), [1, 0, 0, 0], "floating-point"),
    ],
)
def test_bad_tensors_are_named(prior, logits, inputs, message):
    with pytest.raises(sp.DataError, match=message):
        prior.log_prob(logits, inputs=inputs)


def test_state_of_another_layout_is_refused():
    def model(text):
        return torch.nn.Sequential(sp.RulePrior(sp.Rules.parse(text)))

    state = model("label a, b\na -> b").state_dict()
    model("label a, b\nb -> a").load_state_dict(state)
    with pytest.raises(sp.RulesError, match="another logit layout"):
        model("label b, a\na -> b").load_state_dict(state)


def test_copies_give_the_same_values(prior):
    logits, inputs = torch.randn(3, 5), [0, -1, -1, -1]
    for twin in (copy.deepcopy(prior), pickle.loads(pickle.dumps(prior))):
        assert torch.equal(twin(logits, inputs), prior(logits, inputs))


def test_threads_do_not_share_scratch():
    prior = sp.RulePrior(sp.Rules.parse("label x[1..60]\ncount(x[i] for i in 1..60) = 20"))
    batches = torch.randn(4, 256, 60)
    expected, found = [prior.log_prob(batch) for batch in batches], {}

    def work(position):
        found[position] = [prior.log_prob(batches[position]) for _ in range(20)]

    threads = [threading.Thread(target=work, args=(position,)) for position in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert all(torch.equal(each, expected[at]) for at in range(4) for each in found[at])


def test_the_operator_is_registered_properly():
    program = sp.RulePrior(evaluated_by(TEXT, "circuit")).space.evaluator._program
    arguments = (torch.randn(3, 5, requires_grad=True), torch.full((3, 4), -1), *program, True)
    results = torch.library.opcheck(torch.ops.semiprior.log_partition, arguments)
    assert set(results.values()) == {"SUCCESS"}


def test_a_long_product_of_tiny_probabilities_does_not_underflow():
    prior = sp.RulePrior(sp.Rules.parse("label x[1..300]\nall(x[i] for i in 1..300)"))
    logits = torch.full((300,), -1e4, requires_grad=True)
    log_q = prior.log_prob(logits)
    assert log_q.item() == pytest.approx(-3e6)
    torch.testing.assert_close(torch.autograd.grad(log_q, logits)[0], torch.ones(300))
