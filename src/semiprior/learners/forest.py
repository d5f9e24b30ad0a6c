"""Extremely randomised trees, grown by scikit-learn and kept as tensors."""

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor

from semiprior.learners.readout import readout
from semiprior.models.trees import Forest
from semiprior.training.rows import Rows

_MOST_ROWS = 20_000
_MOST_LEAVES = 500_000
_MOST_DEPTH = 40
# More outputs than this are projected at random, which keeps their distances.
_MOST_OUTPUTS = 16


def fit_forest(rows: Rows) -> Forest:
    at = torch.randperm(len(rows.labelled))[:_MOST_ROWS]
    features, goals = rows.features[rows.labelled[at]].numpy(), rows.goals[at]
    distinct, goal_of_row = goals.unique(dim=0, return_inverse=True)
    if goals.shape[1] > _MOST_OUTPUTS:
        goals = goals @ torch.randn(goals.shape[1], _MOST_OUTPUTS)
    grown = ExtraTreesRegressor(
        int(np.clip(min(4 * len(at), _MOST_LEAVES // len(at)), 50, 200)),
        max_features="sqrt",
        max_depth=_MOST_DEPTH,
        random_state=int(torch.randint(2**31 - 1, ())),
    ).fit(features, goals.squeeze(1).numpy())

    parts, start = [], 0
    for tree in (estimator.tree_ for estimator in grown.estimators_):
        # A leaf with rows of several goals takes one at random, which is right on average.
        shuffled, goal = torch.randperm(len(at)).numpy(), np.zeros(tree.node_count, int)
        goal[tree.apply(features)[shuffled]] = goal_of_row.numpy()[shuffled]
        is_leaf = tree.children_left < 0
        pairs = np.stack([tree.children_left, tree.children_right], 1)[~is_leaf]
        order = np.append(0, pairs)
        number = start + np.argsort(order)
        left = np.where(is_leaf, number, number[tree.children_left])
        threshold = np.where(is_leaf, np.inf, tree.threshold)
        by_node = (np.maximum(tree.feature, 0), threshold, left, goal)
        parts.append(([start], *(values[order] for values in by_node)))
        start += tree.node_count
    roots, columns, thresholds, lefts, leaf_goals = (
        torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*parts, strict=True)
    )
    return Forest(
        roots=roots.int(),
        columns=columns.int(),
        thresholds=thresholds.float(),
        lefts=lefts.int(),
        leaf_goals=leaf_goals.int(),
        goals=distinct,
        depth=torch.tensor(max(estimator.tree_.max_depth for estimator in grown.estimators_)),
        **readout(rows),
    )
