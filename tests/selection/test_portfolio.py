"""The additive learner, and stacking that is shrunk towards the default portfolio."""

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from semiprior.learners.additive import Additive
from semiprior.selection.out_of_fold import BaseRates, Fold, OutOfFold
from semiprior.selection.portfolio import portfolio_for
from semiprior.selection.splits import Split
from semiprior.selection.stacking import stacked_weights
from semiprior.training.run import Run
from tests.datasets import read


def outcomes(rows):
    """A table with a bent effect, a category's, noise and a constant; and the true log-odds."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 4))).add_prefix("x")
    table = table.assign(plan=random.choice(["basic", "plus"], rows), flat=1.5)
    odds = (2 * table.x0.abs() - 2.5 + 1.5 * (table.plan == "plus")).to_numpy()
    data, schema = read(table, (random.random(rows) < expit(odds)).astype(int))
    return data, torch.tensor(odds[schema.row_summary.used]).float()


def test_the_additive_model_finds_the_true_probabilities():
    data, odds = outcomes(1500)
    logits = Additive().fit(data, Run(0))(data.x.values)
    chances = data.space.targets(data.belief(logits))[:, 1]
    assert (chances - odds.sigmoid()).abs().mean() < 0.05


def shares_given(data, odds):
    """The stacked shares of learners with these held-out log-odds."""
    outputs = {name: data.space.logits_for(torch.stack([0 * x, x], 1)) for name, x in odds.items()}
    split = Split(data.labelled, data.labelled)
    fold = Fold(split, {name: object() for name in odds}, outputs, BaseRates.of(data))
    weights = stacked_weights(data, OutOfFold.of(data, [fold], frozenset()))
    total = sum(weights.get(name, 0) for name in odds)
    return {name: weights.get(name, 0) / total for name in odds}


def test_learners_that_the_labels_cannot_tell_apart_get_the_portfolio():
    data, odds = outcomes(100)
    portfolio = portfolio_for(data)
    for name, share in shares_given(data, dict.fromkeys(portfolio, odds)).items():
        assert abs(share - portfolio[name]) < 0.02


def test_many_labels_overrule_the_portfolio():
    data, odds = outcomes(1500)
    noise = torch.randn(len(odds), generator=torch.Generator().manual_seed(0))
    shares = shares_given(data, dict.fromkeys(portfolio_for(data), noise) | {"graph": odds})
    assert shares["graph"] > 0.85
