"""Forests of regression trees on the targets, grown by scikit-learn and kept as tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.inference.random_state import thread_generator
from semiprior.learners.learner import on_supervised_rows
from semiprior.learners.readout import readout
from semiprior.models.trees import Forest
from semiprior.training.run import Run

_TREES_PER_ROW, _TREES = 4, (50, 200)
_MOST_ROWS, _MOST_DEPTH, _SECONDS_PER_LEAF = 20_000, 40, 5e-6
_MOST_OUTPUTS = 16  # more are projected at random, which keeps their distances
# The model keeps each distinct target, of which there are seldom more than so many.
_USUAL_DISTINCT_TARGETS, _MOST_CELLS = 3000, 5_000_000
_FEWEST_ROWS_FOR_BEST_SPLITS, _MOST_COLUMNS_FOR_BEST_SPLITS = 100, 300


@dataclass(frozen=True)
class Trees:
    """Extremely randomised trees (Geurts et al., 2006), grown until each leaf is pure."""

    name: str = "trees"
    grower: Callable[..., Any] = ExtraTreesRegressor
    most_leaves: int = 500_000

    def cost(self, data: Dataset) -> float | None:
        rows = min(len(data.supervised), _MOST_ROWS)
        cells = min(rows, _USUAL_DISTINCT_TARGETS) * data.space.size
        if not isinstance(data.x, TableFeatures) or cells > _MOST_CELLS:
            return None
        return _SECONDS_PER_LEAF * rows * self._count(rows)

    @on_supervised_rows
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        at = torch.randperm(len(data), generator=thread_generator())[:_MOST_ROWS]
        features, targets = data.x.values[at].numpy(), data.targets[at]
        distinct, goal_of_row = targets.unique(dim=0, return_inverse=True)
        if targets.shape[1] > _MOST_OUTPUTS:
            shape = targets.shape[1], _MOST_OUTPUTS
            targets = targets @ torch.randn(shape, generator=thread_generator())
        weights = None if data.design.weight is None else data.design.weights(at).numpy()
        seed = int(torch.randint(torch.iinfo(torch.int32).max, (), generator=thread_generator()))
        grown = self.grower(
            self._count(len(at)), max_features="sqrt", max_depth=_MOST_DEPTH, random_state=seed
        ).fit(features, targets.squeeze(1).numpy(), weights)
        nodes = _nodes(grown, features, goal_of_row)
        return Forest(**nodes, goals=distinct, **readout(data))

    def _count(self, rows: int) -> int:
        return int(np.clip(min(_TREES_PER_ROW * rows, self.most_leaves // rows), *_TREES))


@dataclass(frozen=True)
class BestSplitTrees(Trees):
    """A random forest (Breiman, 2001), for one label with two values. It finds sharp thresholds."""

    name: str = "forest"
    grower: Callable[..., Any] = RandomForestRegressor
    most_leaves: int = 300_000

    def cost(self, data: Dataset) -> float | None:
        is_narrow = data.x.values.shape[1] <= _MOST_COLUMNS_FOR_BEST_SPLITS
        suits = is_narrow and len(data.supervised) >= _FEWEST_ROWS_FOR_BEST_SPLITS
        return super().cost(data) if suits and data.space.layout.sizes == [2] else None


def _nodes(
    grown: ExtraTreesRegressor, features: np.ndarray, goal_of_row: Tensor
) -> dict[str, Tensor]:
    """The trees, laid out as `Forest` has them."""
    parts, start = [], 0
    for tree in (estimator.tree_ for estimator in grown.estimators_):
        # A leaf with rows of several goals takes one at random, which is right on average.
        shuffled = torch.randperm(len(features), generator=thread_generator()).numpy()
        goal = np.zeros(tree.node_count, int)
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
    return {
        "roots": roots.int(),
        "columns": columns.int(),
        "thresholds": thresholds.float(),
        "lefts": lefts.int(),
        "leaf_goals": leaf_goals.int(),
        "depth": torch.tensor(max(estimator.tree_.max_depth for estimator in grown.estimators_)),
    }
