from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from semiprior.inference.proportions import shrunk_proportions, sparse_proportions
from tests.datasets import read


def test_even_counts_shrink_to_equal_shares_and_skewed_ones_stay():
    even, skewed = shrunk_proportions(torch.tensor([[6, 4, 3, 7], [900, 70, 30, 0]]))
    assert even.tolist() == pytest.approx([0.25] * 4, abs=0.01)
    assert skewed.tolist() == pytest.approx([0.9, 0.07, 0.03, 0], abs=0.002) and skewed[3] > 0


@pytest.mark.parametrize("counts", [[5, 4, 6, 0, 0, 0], [9, 1, 0, 2, 0], [1, 1, 0, 0]])
def test_sparse_proportions_average_over_every_set_of_classes_that_may_occur(counts):
    counts, strengths = np.array(counts), np.logspace(-2, 4, 61)
    classes, total = len(counts), np.zeros(len(counts))
    for size in range(1, classes + 1):
        sets = [list(each) for each in combinations(range(classes), size)]
        prior = 1 if size == classes else 1 / size / (1 / np.arange(1, classes)).sum()
        for at in (each for each in sets if counts[each].sum() == counts.sum()):
            chances = [
                stats.dirichlet_multinomial.pmf(counts[at], [a] * size, counts.sum())
                for a in strengths
            ]
            smoothed = counts[at] + strengths[np.argmax(chances)]
            total[at] += prior / len(sets) * max(chances) * smoothed / smoothed.sum()
    found = sparse_proportions(torch.tensor(counts))
    np.testing.assert_allclose(found, total / total.sum(), atol=1e-5)


def weight_on_impossible(whole, partly, shown):
    digit = np.random.default_rng(0).integers(0, 10, whole + partly)
    labels = pd.DataFrame({"digit": digit, "even": digit % 2 == 0, "small": digit < 5})
    labels = labels.astype(int).astype(object)
    labels.loc[whole:, labels.columns.difference(shown)] = None
    data, _ = read(np.c_[digit], labels)
    digits, even, small = data.space.classes.T
    is_possible = (even == (digits % 2 == 0)) & (small == (digits < 5))
    assert data.proportions[is_possible].min() > 0.04
    return float(data.proportions[~is_possible].sum())


@pytest.mark.parametrize("partly", [150, 5000])
@pytest.mark.parametrize("shown", [["even"], ["digit"], ["even", "small"]])
def test_partly_labelled_rows_give_no_weight_to_combinations_that_never_occur(partly, shown):
    assert weight_on_impossible(50, partly, shown) < 0.005


def test_a_combination_that_only_partly_labelled_rows_show_gets_its_share():
    labels = pd.DataFrame({"a": [0] * 50 + [1] * 50, "b": [0, 1] * 25 + [None] * 50})
    data, _ = read(np.arange(100)[:, None], labels)
    assert data.proportions[data.space.classes[:, 0] == 1].sum() == pytest.approx(0.5, abs=0.02)
