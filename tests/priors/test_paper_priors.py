"""Each prior against its definition, computed independently."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings, strategies as st
from scipy import integrate, stats

import semiprior as sp
from tests.enumeration import evaluated_by, log_sum, satisfiable_case, with_gradient

seeds = st.integers(0, 39)
evaluators = st.sampled_from(["listed", "circuit"])
quick = settings(max_examples=40)

ANIMALS = (
    "label fur, flies\nlabel kind in {cat, bird, fish}\nfur <-> kind = cat\nflies -> kind = bird"
)
VALID = [[1, 0, 0], [0, 0, 1], [0, 1, 1], [0, 0, 2]]


def smoothstep(t):
    return t * t * (3 - 2 * t)


PRIORS = {
    "entropy": lambda rules: sp.EntropyPrior(),
    "exclusion": lambda rules: sp.ExclusionPrior(),
    "pseudo-label": lambda rules: sp.PseudoLabelPrior(),
    "renyi": lambda rules: sp.RenyiPrior(order=3),
    "entropy under rules": sp.EntropyPrior,
    "exclusion under rules": sp.ExclusionPrior,
    "pseudo-label under rules": sp.PseudoLabelPrior,
    "renyi under rules": lambda rules: sp.RenyiPrior(rules, 0.5),
    "tempered": lambda rules: sp.RulePrior(rules, 2.5),
    "relaxed": lambda rules: sp.RelaxedPrior(rules, smoothstep),
    "square root": lambda rules: sp.RelaxedPrior(rules, torch.sqrt),
    "noise": sp.NoisePrior,
    "listed weights": lambda rules: sp.WeightedPrior(rules, VALID, [1, 2, 3, 4]),
    "factors": lambda rules: sp.WeightedPrior(rules, factors={"fur": 0.2, "kind": [0, 1, 2]}),
    "product": sp.FuzzyPrior,
    "godel": lambda rules: sp.FuzzyPrior(rules, "godel"),
    "lukasiewicz": lambda rules: sp.FuzzyPrior(rules, "lukasiewicz"),
    "learned": lambda rules: sp.LearnedPrior(rules).fit_labels(VALID),
    "output": lambda rules: sp.OutputPrior(np.random.default_rng(0).normal(size=(40, 5))),
    "gaussian": lambda rules: sp.GaussianMixturePrior((0, 2), 1, (1, 2)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("evaluator", ["listed", "circuit"])
def test_what_every_prior_promises(name, evaluator):
    prior, width = PRIORS[name](evaluated_by(ANIMALS, evaluator)), 2 if name == "gaussian" else 5
    torch.manual_seed(0)
    logits = torch.randn(2, 3, width, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(prior.log_prob, logits)
    torch.testing.assert_close(prior.log_prob(logits)[1, 2], prior.log_prob(logits[1, 2]))
    for dtype in (torch.float32, torch.float64):
        extreme = (1e4 * torch.randint(-1, 2, (200, width))).to(dtype).requires_grad_()
        values, gradient = with_gradient(prior.log_prob(extreme), extreme)
        assert (values.dtype, values.shape) == (dtype, (200,))
        assert values.isfinite().all() and gradient.isfinite().all()
    poisoned = torch.zeros(width + 1, width).fill_diagonal_(torch.nan)
    assert prior.log_prob(poisoned).isnan().tolist() == [True] * width + [False]


@given(st.lists(st.floats(-8, 8), min_size=1, max_size=6))
def test_equations_2_to_4(row):
    logits = torch.tensor(row, dtype=torch.float64)
    theta = logits.softmax(0).numpy()
    exactly_one = sum(t * np.prod(1 - np.delete(theta, k)) for k, t in enumerate(theta))
    for prior, expected in [
        (sp.EntropyPrior(), -stats.entropy(theta)),
        (sp.RenyiPrior(order=1 + 1e-7), -stats.entropy(theta)),
        (sp.ExclusionPrior(), math.log(exactly_one)),
        (sp.PseudoLabelPrior(), math.log(theta.max())),
        (sp.RenyiPrior(order=1e7), math.log(theta.max())),
    ]:
        assert prior.log_prob(logits).item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "kind", [sp.EntropyPrior, sp.ExclusionPrior, sp.PseudoLabelPrior, sp.RenyiPrior]
)
def test_one_label_without_constraints_is_a_softmax(kind):
    logits = torch.randn(9, 4, dtype=torch.float64, requires_grad=True)
    bare, ruled = kind(), kind(sp.Rules.parse("label y in 1..4"))
    torch.testing.assert_close(
        with_gradient(bare(logits), logits), with_gradient(ruled(logits), logits)
    )


@quick
@given(seeds, evaluators, st.sampled_from([0.5, 2, 7, math.inf]))
def test_renyi_family_over_the_posterior(seed, evaluator, order):
    case = satisfiable_case(seed)
    logits, known = case.draw_rows(seed, 9, 3)
    possible = case.log_weights(known).isfinite().any(1)
    log_p = case.scores(logits, known)[possible].log_softmax(1)
    expected = log_p.amax(1) if order == math.inf else (order * log_p).logsumexp(1) / (order - 1)
    ours = sp.RenyiPrior(evaluated_by(case.text, evaluator), order).log_prob(logits, known)[
        possible
    ]
    torch.testing.assert_close(with_gradient(ours, logits), with_gradient(expected, logits))


@quick
@given(seeds, evaluators)
def test_any_relaxation(seed, evaluator):
    case = satisfiable_case(seed)
    logits, known = case.draw_rows(seed, 9, 3)
    terms = smoothstep(case.log_thetas(logits).exp()).log().sum(-1) + case.log_weights(known)
    ours = sp.RelaxedPrior(evaluated_by(case.text, evaluator), smoothstep).log_prob(logits, known)
    torch.testing.assert_close(with_gradient(ours, logits), with_gradient(log_sum(terms), logits))


@quick
@given(seeds, evaluators, st.booleans())
def test_weights(seed, evaluator, listed):
    case = satisfiable_case(seed)
    rules, (assignments, soft) = evaluated_by(case.text, evaluator), case.table
    logits, known = case.draw_rows(seed, 9, 3)
    generator = torch.Generator().manual_seed(seed)
    if listed:
        kept = (soft > 0) & (assignments >= 0).all(1)
        pi = torch.rand(len(soft), generator=generator, dtype=torch.float64) * kept
        prior = sp.WeightedPrior(rules, assignments[kept], pi[kept], temperature=2)
        pi = pi / pi.sum()
    else:
        factor = torch.rand(len(case.domains["c0"]), generator=generator, dtype=torch.float64)
        prior = sp.WeightedPrior(rules, factors={"c0": factor}, temperature=2)
        pi = (factor / factor.sum())[assignments[:, 0]]
    terms = 2 * case.log_thetas(logits).sum(-1) + case.log_weights(known) + pi.log()
    ours = with_gradient(prior.log_prob(logits, known), logits)
    torch.testing.assert_close(ours, with_gradient(log_sum(terms), logits))
    marginals = (case.scores(logits, known) + pi.log()).softmax(1).nan_to_num() @ case.vectors
    torch.testing.assert_close(prior.posterior(logits, known).mean, marginals)


def test_noise_is_a_mixture_of_betas_and_dirichlets_with_a_temperature_for_each_row():
    logits, temperatures = torch.randn(3, 5, dtype=torch.float64), [0.5, 2.0, 9.0]
    ours = sp.NoisePrior(sp.Rules.parse(ANIMALS)).log_prob(logits, temperature=temperatures)
    for row, tight, found in zip(logits, temperatures, ours, strict=True):
        densities = [
            stats.beta.pdf(row[:2].sigmoid(), 1 + tight * y[:2], 1 + tight * (1 - y[:2])).prod()
            * stats.dirichlet.pdf(row[2:].softmax(0), 1 + tight * np.eye(3)[y[2]])
            for y in np.array(VALID)
        ]
        assert found.exp().item() == pytest.approx(np.mean(densities))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("logic", "both", "either"),
    [
        ("product", lambda a, b: a * b, lambda a, b: a + b - a * b),
        ("godel", min, max),
        ("lukasiewicz", lambda a, b: max(0, a + b - 1), lambda a, b: min(1, a + b)),
    ],
)
@given(st.lists(st.floats(0.01, 0.99), min_size=3, max_size=3))
def test_fuzzy_connectives(logic, both, either, theta):
    a, b, c = theta
    logits = torch.tensor(theta, dtype=torch.float64).logit()
    listed = sp.Rules.from_labels(pd.DataFrame({"a": [1, 0], "b": [1, 1], "c": [0, 1]}))
    for rules, truth in [
        (
            sp.Rules.parse("label a, b, c\na and a -> b\nc or not a"),
            both(either(1 - both(a, a), b), either(c, 1 - a)),
        ),
        (sp.Rules.parse("label a, b, c\na <-> b"), both(either(1 - a, b), either(1 - b, a))),
        (listed, either(both(both(a, b), 1 - c), both(both(1 - a, b), c))),
    ]:
        found = sp.FuzzyPrior(rules, logic, floor=1e-3).log_prob(logits)
        assert found.item() == pytest.approx(math.log(1e-3 + 0.999 * truth))


@quick
@given(seeds, st.sampled_from(["product", "godel", "lukasiewicz"]))
def test_fuzzy_logic_is_equation_10_at_the_vertices(seed, logic):
    case = satisfiable_case(seed)
    assignments, weights = case.table
    prior = sp.FuzzyPrior(sp.Rules.parse(case.text), logic, floor=0)
    torch.testing.assert_close(
        prior.log_prob(1e4 * (2 * case.vectors - 1), assignments).exp(), weights
    )


def test_product_logic_keeps_its_gradient_under_many_rules():
    """Together the rules are true to 0.75¹⁰⁰, which is 3e-13."""
    rules = sp.Rules.parse("label a[1..100], b[1..100]\nfor i in 1..100: a[i] or b[i]")
    logits = torch.zeros(200, requires_grad=True)
    found = sp.FuzzyPrior(rules).log_prob(logits)
    found.backward()
    assert found.item() == pytest.approx(100 * math.log(0.75), rel=1e-5)
    torch.testing.assert_close(logits.grad, torch.full((200,), 0.5 * 0.25 / 0.75))


def test_fuzzy_logic_needs_no_compiling():
    rules = sp.Rules.parse("label x[1..30] in 1..30\ndistinct(x[i] for i in 1..30)")
    assert sp.FuzzyPrior(rules).log_prob(50 * torch.eye(30).flatten()).item() == pytest.approx(
        0, abs=1e-6
    )
    assert rules._compiled is None


def density_of(prior, *theta):
    return (
        prior.log_prob(torch.tensor([1 - sum(theta), *theta], dtype=torch.float64).log())
        .exp()
        .item()
    )


def test_two_gaussians_give_the_check_values():
    prior = sp.GaussianMixturePrior((-0.5, 1.5), 1.2, (0.3, 0.7))
    found = [density_of(prior, theta) for theta in (0.1, 0.5, 0.9)]
    assert found == pytest.approx([0.541272, 0.544933, 2.068024], abs=1e-6)
    assert integrate.quad(lambda t: density_of(prior, t), 0, 1)[0] == pytest.approx(1)
    assert integrate.quad(lambda t: t * density_of(prior, t), 0, 1)[0] == pytest.approx(0.7)
    assert integrate.quad(lambda t: density_of(prior, t), 0, 0.5)[0] == pytest.approx(
        0.25111, abs=1e-5
    )


def test_a_learned_prior_integrates_to_one():
    torch.manual_seed(0)
    middles = (torch.arange(300, dtype=torch.float64) + 0.5) / 300
    u, v = torch.cartesian_prod(middles, middles).T
    attributes = sp.LearnedPrior(sp.Rules.parse("label a, b"), 4)
    for fit in (
        lambda: attributes.fit(torch.randn(50, 2)),
        lambda: attributes.fit_labels([[0, 1], [1, -1]]),
    ):
        assert fit().log_prob(torch.stack([u, v], 1).logit()).exp().mean().item() == pytest.approx(
            1, abs=2e-3
        )
    classes = sp.LearnedPrior(3, 4).fit(torch.randn(50, 3))
    simplex = torch.stack([u, (1 - u) * v, (1 - u) * (1 - v)], 1)
    assert (classes.log_prob(simplex.log()).exp() * (1 - u)).mean().item() == pytest.approx(
        1, abs=2e-3
    )


def test_a_learned_prior_recovers_the_density_of_stochastic_labels():
    theta = torch.tensor(stats.beta(6, 3).rvs(2000, random_state=0))
    prior = sp.LearnedPrior(2, 3).fit(torch.stack([1 - theta, theta], 1).log())
    points = [0.2, 0.5, 0.7, 0.9]
    assert [density_of(prior, t) for t in points] == pytest.approx(
        stats.beta(6, 3).pdf(points), abs=0.2
    )


def test_the_output_prior_is_the_targets_normal_widened_by_the_noise():
    targets = np.random.default_rng(0).normal(size=(30, 2)) @ [[1, 2], [0, 1]]
    normal = stats.multivariate_normal(
        targets.mean(0), np.cov(targets.T, ddof=0) + 0.25 * np.eye(2)
    )
    found = sp.OutputPrior(targets, components=1, noise=0.5).log_prob(torch.tensor(targets))
    np.testing.assert_allclose(found, normal.logpdf(targets))
