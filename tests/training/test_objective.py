import pytest
import torch
from scipy import stats

import semiprior as sp


def test_equation_7_to_the_letter():
    torch.manual_seed(0)
    labelled, unlabelled, classes = (
        torch.randn(4, 3),
        torch.randn(6, 3),
        torch.tensor([0, 2, 1, -1]),
    )
    loss = sp.SemiSupervisedLoss(
        sp.EntropyPrior(), labelled_weight=0.5, unlabelled_weight=2, reduction="sum"
    )
    entropies = [stats.entropy(rows.softmax(1), axis=1).sum() for rows in (labelled, unlabelled)]
    likelihood = torch.nn.functional.cross_entropy(
        labelled[:3], classes[:3], reduction="sum"
    ).item()
    expected = likelihood + 0.5 * entropies[0] + 2 * entropies[1]
    assert loss(labelled, classes, unlabelled).item() == pytest.approx(expected)


@pytest.mark.parametrize(("output", "likelihood"), [("posterior", 2 / 3), ("independent", 1 / 2)])
def test_either_output_sums_over_unknown_labels(output, likelihood):
    loss = sp.SemiSupervisedLoss(sp.RulePrior(sp.Rules.parse("label a, b\na -> b")), output=output)
    found = loss(torch.zeros(5, 2), torch.tensor([[-1, 1]] * 5), torch.zeros(7, 2))
    assert (-found).exp().item() == pytest.approx(likelihood * 3 / 4)


def test_alpha_is_trained_along_under_its_own_prior():
    # With sure predictions and a Dirichlet(5, 5) on π, its mode is (30 + 4) / (40 + 8).
    prior = sp.WeightedPrior(sp.Rules.parse("label y in 0..1"), factors={"y": [1, 1]}, learn=True)
    loss = sp.SemiSupervisedLoss(
        prior,
        labelled_weight=1,
        hyperprior=lambda prior: 4 * prior.log_weights.log_softmax(0).sum(),
        reduction="sum",
    )
    known = torch.tensor([[0]] * 30 + [[1]] * 10)
    optimiser = torch.optim.SGD(loss.parameters(), lr=0.03)
    for _ in range(40):
        optimiser.zero_grad()
        loss(30.0 * torch.eye(2)[known[:, 0]], known).backward()
        optimiser.step()
    assert prior.log_weights.softmax(0)[0].item() == pytest.approx(34 / 48, abs=1e-4)
