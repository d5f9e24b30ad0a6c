"""A chain does what PyTorch users expect of a module, and refuses what it cannot use."""

import copy
import pickle

import pytest
import torch
from torch.testing import assert_close

import semiprior as sp
from tests.inference.chains.sequences import LENGTHS, TAGS, chain_of, emissions_for, gradients

BIO = TAGS["BIO"]
KNOWN = torch.tensor([0, -1, 1, -100]).expand(6, 4)


def answers(chain, emissions):
    posterior = chain(emissions, torch.tensor(LENGTHS))
    return posterior.log_prob(KNOWN) + posterior.entropy(), posterior.mode


def with_gradients(function, chain, emissions):
    values, mode = function(chain, emissions)
    return values, mode, gradients(values, chain, emissions)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_narrow_floats_are_summed_in_wide_ones(dtype):
    chain = chain_of("BIO").to(dtype)
    emissions = emissions_for(chain, 30, dtype)
    values, mode, slopes = with_gradients(answers, chain, emissions)
    wide = emissions.detach().double().requires_grad_()
    expected = with_gradients(answers, copy.deepcopy(chain).double(), wide)
    assert {each.dtype for each in (values, *slopes)} == {dtype}
    rounding = 4 * torch.finfo(dtype).eps
    assert_close((values, mode, slopes), expected, check_dtype=False, rtol=rounding, atol=rounding)


@pytest.mark.slow
def test_compiled_whole():
    chain = chain_of("BIO")
    emissions = emissions_for(chain)
    compiled = torch.compile(answers, fullgraph=True, backend="aot_eager")
    assert_close(*(with_gradients(each, chain, emissions) for each in (compiled, answers)))


def test_autocast_and_copies_change_nothing():
    chain, loaded = chain_of("BIO").float(), sp.Chain(BIO, "BIO")
    emissions = emissions_for(chain, dtype=torch.float32)
    expected = with_gradients(answers, chain, emissions)
    loaded.load_state_dict(chain.state_dict())
    for twin in (loaded, copy.deepcopy(chain), pickle.loads(pickle.dumps(chain))):
        assert_close(with_gradients(answers, twin, emissions), expected)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(with_gradients(answers, chain, emissions), expected)
    with torch.inference_mode():
        assert_close(answers(chain, emissions), expected[:2])


def test_either_the_emissions_or_the_transitions_may_be_frozen():
    chain = chain_of("BIO")
    emissions = emissions_for(chain)
    expected = torch.autograd.grad(
        chain(emissions, LENGTHS).log_prob(KNOWN).sum(), [emissions, chain.transitions]
    )
    chain(emissions.detach(), LENGTHS).log_prob(KNOWN).sum().backward()
    chain.requires_grad_(False)(emissions, LENGTHS).log_prob(KNOWN).sum().backward()
    assert_close((emissions.grad, chain.transitions.grad), expected)


def test_without_learning_every_allowed_sequence_scores_alike():
    chain = sp.Chain(["O", "B", "I"], "BIO", learn=False)
    assert not list(chain.parameters())
    counts = chain(torch.zeros(4, 4, 3).double(), [1, 2, 3, 4]).log_partition.exp()
    assert counts.round().tolist() == [2, 5, 13, 34]  # every other Fibonacci number


def test_function_transforms_and_a_vectorised_jacobian():
    chain = chain_of("BIO")
    emissions = emissions_for(chain).detach()

    def log_probs(scores):
        return chain(scores, LENGTHS).log_prob(KNOWN)

    expected = torch.autograd.functional.jacobian(log_probs, emissions)
    assert_close(torch.autograd.functional.jacobian(log_probs, emissions, vectorize=True), expected)
    assert_close(torch.func.jacrev(log_probs)(emissions), expected)


def test_no_query_reads_a_value_from_another_device():
    chain, emissions = chain_of("BIO").to("meta"), torch.zeros(6, 4, 5, device="meta")
    posterior = chain(emissions, LENGTHS).given(KNOWN)
    results = [posterior.log_prob(KNOWN), posterior.mode, posterior.sample(), *posterior.topk(2)]
    results += [sp.ExclusionPrior()(posterior), sp.RenyiPrior()(posterior), posterior.entropy()]
    results += [sp.TargetPrior()(posterior[[0, 2]], targets=posterior[[0, 2]])]
    assert all(each.is_meta for each in results)


def test_a_sequence_gets_the_same_result_in_any_batch_and_on_any_thread(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    chain, generator = chain_of("BIO"), torch.Generator().manual_seed(0)
    emissions = torch.randn(700, 80, 5, generator=generator).double()
    emissions[::2] *= 200
    posterior = chain(emissions, torch.randint(81, (700,), generator=generator))
    mean, mode = posterior.mean, posterior.mode
    for row in range(0, 700, 99):
        assert torch.equal(posterior[row].mean, mean[row])
        assert torch.equal(posterior[row].mode, mode[row])


def test_names_become_positions_and_come_back():
    chain, names = sp.Chain(BIO), [["B-b", None, "O"], [], ["I-a"]]
    assert chain.encode(names).tolist() == [[3, -1, 0], [-1, -1, -1], [2, -1, -1]]
    assert chain.decode(chain.encode(names)) == names


def test_the_state_of_other_tags_is_refused():
    with pytest.raises(sp.RulesError, match="another order"):
        sp.Chain(BIO).load_state_dict(sp.Chain(BIO[::-1]).state_dict())


@pytest.mark.parametrize(
    ("tags", "options", "message"),
    [
        ([], {}, "at least one tag"),
        ({"a", "b"}, {}, "in the emissions' order"),
        (["a", "a"], {}, "`a` is listed more than once"),
        ([["O", "B"], ["O"]], {}, "each tag once"),
        (BIO, {"scheme": "BIOS"}, "Did you mean"),
        (["O", "place"], {"scheme": "BIO"}, "`place` does not fit BIO"),
        (["O", "I-a"], {"scheme": "BIO"}, "no sequence can hold the tag `I-a`"),
        (BIO, {"scheme": "BIOES"}, "no sequence can hold the tag `B-a`"),
        (BIO, {"scheme": "BIO", "allowed": []}, "not both"),
        (BIO, {"allowed": [("O", "B-c")]}, "no tag is called 'B-c'"),
        (BIO, {"allowed": ["OO"]}, "takes pairs"),
    ],
)
def test_a_bad_chain_is_refused(tags, options, message):
    with pytest.raises(sp.RulesError, match=message):
        sp.Chain(tags, **options)


ZEROS = torch.zeros(2, 3, 5)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda chain: chain(ZEROS[..., :4]), r"\(batch, length, 5\)"),
        (lambda chain: chain(ZEROS, [1, 2, 3]), "The batch comes first"),
        (lambda chain: chain(ZEROS, torch.ones(2, 3).bool()), r"mask.sum\(-1\)"),
        (lambda chain: chain(ZEROS, [3, 4]), "from 0 to 3, not 4"),
        (lambda chain: chain(ZEROS).log_prob([0, 5, 0]), "from 0 to 4, or -1 for unknown, not 5"),
        (lambda chain: chain(ZEROS).given([[0, 0]] * 2), r"shaped \(2, 3\)"),
        (lambda chain: chain(ZEROS).log_prob([["O"] * 3] * 2), "chain.encode"),
        (lambda chain: chain(ZEROS).marginal("B-c"), "no tag is called 'B-c'"),
        (lambda chain: chain.encode([["O"], ["X"]]), "in sequence 1"),
        (lambda chain: chain.encode(["O", "O"]), "a list of tags for each sequence"),
    ],
)
def test_bad_data_is_refused(use, message):
    with pytest.raises(sp.DataError, match=message):
        use(sp.Chain(BIO, "BIO"))
