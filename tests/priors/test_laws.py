"""One suite of laws for all three evaluators, against enumeration."""

import pytest
import torch
from hypothesis import given, settings, strategies as st

import semiprior as sp
from semiprior.inference.factored import Factored
from tests.enumeration import evaluated_by, log_sum, random_case, satisfiable_case, with_gradient

EXACT = ["listed", "circuit"]
ALL = [*EXACT, "blocks"]
ROWS = 19  # more than one vector of lanes, and not a whole number of them

seeds = st.integers(0, 39)
scales = st.sampled_from([1, 30, 1e4])
dtypes = st.sampled_from([torch.float32, torch.float64])
quick = settings(max_examples=60)


def setting(evaluator, seed, scale, dtype=torch.float64, rows=ROWS):
    case = satisfiable_case(seed)
    prior = sp.RulePrior(evaluated_by(case.text, evaluator))
    logits, known = case.draw_rows(seed, rows, scale, dtype)
    return case, prior, logits, known


def assert_agree(ours, theirs, dtype):
    tolerance = 2e-5 if dtype == torch.float32 else 1e-9
    for found, expected in zip(ours, theirs, strict=True):
        assert found.dtype == dtype
        torch.testing.assert_close(
            found.double(), expected.double(), rtol=tolerance, atol=tolerance
        )


@pytest.mark.slow
@pytest.mark.parametrize("evaluator", EXACT)
@quick
@given(seeds)
def test_count(evaluator, seed):
    case = satisfiable_case(seed)
    assert evaluated_by(case.text, evaluator).count() == case.count


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_rules_are_refused_exactly_when_nothing_satisfies_them(seed):
    case = random_case(seed)
    if case.count:
        assert sp.Rules.parse(case.text).names == list(case.domains)
    else:
        with pytest.raises(sp.RulesError, match="nothing satisfies"):
            sp.Rules.parse(case.text)


@pytest.mark.parametrize("evaluator", EXACT)
@quick
@given(seeds, scales, dtypes, st.sampled_from([1.0, 1.0, 0.5, 3.0]))
def test_log_q_and_its_gradient(evaluator, seed, scale, dtype, temperature):
    case, prior, logits, known = setting(evaluator, seed, scale, dtype)
    prior.temperature = temperature
    terms = temperature * case.log_thetas(logits.double()).sum(-1) + case.log_weights(known)
    ours = with_gradient(prior.log_prob(logits, inputs=known), logits)
    assert_agree(ours, with_gradient(log_sum(terms), logits), dtype)


@pytest.mark.parametrize("evaluator", EXACT)
@quick
@given(seeds, scales, dtypes)
def test_partition_and_marginals(evaluator, seed, scale, dtype):
    case, prior, logits, known = setting(evaluator, seed, scale, dtype)
    whole = prior.posterior(logits, inputs=known)
    for posterior, labels in [(whole, False), (whole.given(known), True)]:
        scores = case.scores(logits.double(), known, labels=labels)
        marginals = scores.softmax(1).nan_to_num() @ case.vectors
        assert_agree([posterior.log_partition, posterior.mean], [log_sum(scores), marginals], dtype)


@pytest.mark.parametrize("evaluator", EXACT)
@quick
@given(seeds, scales, dtypes)
def test_loss_of_partly_labelled_rows(evaluator, seed, scale, dtype):
    case, prior, logits, known = setting(evaluator, seed, scale, dtype)
    part = log_sum(case.scores(logits.double(), known, labels=True))
    expected = torch.where(
        part.isneginf(), part, part - log_sum(case.scores(logits.double(), known))
    )
    ours = with_gradient(prior.posterior(logits, inputs=known).log_prob(known), logits)
    assert_agree(ours, with_gradient(expected, logits), dtype)


@pytest.mark.parametrize("evaluator", EXACT)
@quick
@given(seeds, scales, dtypes)
def test_entropy_and_its_gradient(evaluator, seed, scale, dtype):
    case, prior, logits, known = setting(evaluator, seed, scale, dtype)
    scores = case.scores(logits.double(), known)
    log_p = torch.where(
        scores.isneginf(), 0, scores - log_sum(scores).nan_to_num(neginf=0)[:, None]
    )
    ours = with_gradient(prior.posterior(logits, inputs=known).entropy(), logits)
    assert_agree(ours, with_gradient(-(log_p.exp() * log_p).sum(1), logits), dtype)


@pytest.mark.slow
@pytest.mark.parametrize("evaluator", ALL)
@quick
@given(seeds, st.sampled_from([0, 1, 1e4]), dtypes)
def test_mode_is_a_best_valid_label_even_among_ties(evaluator, seed, scale, dtype):
    case, prior, logits, known = setting(evaluator, seed, scale, dtype)
    mode = prior.posterior(logits, inputs=known).given(known).mode
    scores = case.scores(logits.double(), known, labels=True)
    best = scores.amax(1)
    assert (mode[best.isneginf()] == -1).all()
    achieved = scores.gather(1, case.positions(mode)[:, None])[:, 0]
    torch.testing.assert_close(achieved, best, rtol=1e-6, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("evaluator", ALL)
@settings(max_examples=25)
@given(seeds, scales)
def test_topk(evaluator, seed, scale):
    case, prior, logits, known = setting(evaluator, seed, scale, rows=9)
    posterior = prior.posterior(logits, inputs=known)
    log_probs, assignments = posterior.topk(5)
    scores = case.scores(logits, known)
    expected = torch.nn.functional.pad(scores, (0, 5), value=-torch.inf).topk(5).values
    exists = expected > -torch.inf
    assert (assignments[~exists] == -1).all() and log_probs[~exists].isneginf().all()
    positions = case.positions(assignments)
    torch.testing.assert_close(
        scores.gather(1, positions)[exists], expected[exists], rtol=0, atol=1e-5
    )
    assert all(
        len(set(row[kept].tolist())) == kept.sum()
        for row, kept in zip(positions, exists, strict=True)
    )
    shares = scores.gather(1, positions) - posterior.log_partition[:, None]
    torch.testing.assert_close(log_probs[exists], shares[exists])


@pytest.mark.slow
@pytest.mark.parametrize("evaluator", ALL)
@settings(max_examples=20)
@given(seeds)
def test_samples_are_valid_and_where_exact_follow_the_posterior(evaluator, seed):
    case, prior, logits, known = setting(evaluator, seed, 2, rows=3)
    posterior = prior.posterior(logits, inputs=known)
    torch.manual_seed(seed)
    samples = posterior.sample((4000 if posterior.exact else 8,))
    for row, scores in enumerate(case.scores(logits.detach(), known)):
        if scores.isneginf().all():
            assert (samples[:, row] == -1).all()
            continue
        distinct, times = samples[:, row].unique(dim=0, return_counts=True)
        positions = case.positions(distinct)
        assert (
            torch.equal(case.table[0][positions], distinct) and scores[positions].isfinite().all()
        )
        if posterior.exact:
            shares = torch.zeros_like(scores).index_add(0, positions, times.double() / len(samples))
            assert (shares - scores.softmax(0)).abs().max() < 0.04


@pytest.mark.parametrize("evaluator", ALL)
@quick
@given(seeds)
def test_holds(evaluator, seed):
    case, prior, _, known = setting(evaluator, seed, 1, rows=40)
    expected = case.log_weights(known, labels=True).isfinite().any(1)
    assert prior.rules.holds(prior.rules.decode(known)).tolist() == expected.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("evaluator", ALL)
@settings(max_examples=12)
@given(seeds)
def test_derivatives_match_finite_differences(evaluator, seed):
    case, prior, logits, known = setting(evaluator, seed, 2, rows=3)
    possible = case.log_weights(known).isfinite().any(1)

    def quantities(logits):
        posterior = prior.posterior(logits, inputs=known)
        each = [prior.log_prob(logits, inputs=known), posterior.entropy(), posterior.mean]
        return tuple(quantity[possible] for quantity in each)

    assert torch.autograd.gradcheck(quantities, logits)
    assert torch.autograd.gradgradcheck(lambda each: quantities(each)[0], logits)


@quick
@given(seeds, scales)
def test_blocks_give_a_proper_relaxation(seed, scale):
    case, prior, logits, known = setting("blocks", seed, scale)
    beliefs = prior.posterior(logits, inputs=known).mean
    assert ((beliefs >= 0) & (beliefs <= 1 + 1e-9)).all()
    posterior = Factored(prior.rules).posterior(logits, known)
    assert not posterior.exact
    marginals = (
        with_gradient(posterior.log_partition, logits)[1] / torch.linspace(1, 2, ROWS)[:, None]
    )
    torch.testing.assert_close(posterior.mean, marginals, rtol=1e-6, atol=1e-6)
    assert ((posterior.mean >= 0) & (posterior.mean <= 1 + 1e-9)).all()
    assert (posterior.log_prob(known) <= 1e-9).all()
    if all(weight <= 1 for _, _, weight in case.rules):
        assert (posterior.log_partition >= log_sum(case.scores(logits, known)) - 1e-6).all()
    complete = case.table[0][:: max(1, len(case.vectors) // 30)]
    log_probs = prior.posterior(logits[0], inputs=complete).log_prob(complete)
    assert torch.equal(log_probs.isfinite(), case.table[1][case.positions(complete)] > 0)


@pytest.mark.parametrize("evaluator", ALL)
@settings(max_examples=20)
@given(seeds, dtypes)
def test_a_nan_comes_out_in_its_own_row_only(evaluator, seed, dtype):
    case, prior, logits, _ = setting(evaluator, seed, 1, dtype, rows=3)
    known = case.table[0][case.table[1].argmax()]
    logits = logits.detach()
    logits[1, seed % logits.shape[1]] = torch.nan
    posterior = prior.posterior(logits, inputs=known)
    for values in (prior.log_prob(logits, known), posterior.log_prob(known), posterior.mean[:, 0]):
        assert values.isnan().tolist() == [False, True, False]
    assert (posterior.mode == -1).all(1).tolist() == [False, True, False]
