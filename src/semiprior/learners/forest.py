"""Forests of regression trees on the targets, grown by scikit-learn and kept as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.inference.proportions import TINY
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
_ROWS_PER_LEAF, _LARGEST_LEAF, _STEPS = 4, 0.1, 32


class _Grown(NamedTuple):
    """scikit-learn's trees, the targets that their leaves can give, and each node's among those."""

    trees: list[Any]
    goals: Tensor
    by_node: list[np.ndarray]


@dataclass(frozen=True)
class Trees:
    """Extremely randomised trees (Geurts et al., 2006), grown until each leaf is pure."""

    name: str = "trees"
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
        weights = None if data.design.weight is None else data.design.weights(at).numpy()
        trees, goals, by_node = self._grown(data.x.values[at].numpy(), data.targets[at], weights)
        branches = [(x.children_left, x.children_right, x.feature, x.threshold) for x in trees]
        nodes, leaf_goals = laid_out(branches, by_node)
        return Forest(**nodes, leaf_goals=leaf_goals.int(), goals=goals, **readout(data))

    def _grown(self, features: np.ndarray, targets: Tensor, weights: np.ndarray | None) -> _Grown:
        goals, goal_of_row = targets.unique(dim=0, return_inverse=True)
        if targets.shape[1] > _MOST_OUTPUTS:
            shape = targets.shape[1], _MOST_OUTPUTS
            targets = targets @ torch.randn(shape, generator=thread_generator())
        forest = ExtraTreesRegressor(**self._settings(len(features)))
        trees = [x.tree_ for x in forest.fit(features, targets.squeeze(1).numpy(), weights)]
        by_node = [np.zeros(tree.node_count, int) for tree in trees]
        for tree, own in zip(trees, by_node, strict=True):
            # A leaf with rows of several goals takes one at random, which is right on average.
            shuffled = torch.randperm(len(features), generator=thread_generator()).numpy()
            own[tree.apply(features)[shuffled]] = goal_of_row.numpy()[shuffled]
        return _Grown(trees, goals, by_node)

    def _settings(self, rows: int) -> dict[str, Any]:
        return {
            "n_estimators": self._count(rows),
            "max_features": "sqrt",
            "max_depth": _MOST_DEPTH,
            "random_state": tree_seed(),
        }

    def _count(self, rows: int) -> int:
        return int(np.clip(min(_TREES_PER_ROW * rows, self.most_leaves // rows), *_TREES))


@dataclass(frozen=True)
class BestSplitTrees(Trees):
    """A random forest (Breiman, 2001), for one label with two values. It finds sharp thresholds.

    A leaf weighs as much as a few rows of the rarer value, however light the others are.
    """

    name: str = "forest"
    most_leaves: int = 300_000

    def cost(self, data: Dataset) -> float | None:
        is_narrow = data.x.values.shape[1] <= _MOST_COLUMNS_FOR_BEST_SPLITS
        suits = is_narrow and len(data.supervised) >= _FEWEST_ROWS_FOR_BEST_SPLITS
        return super().cost(data) if suits and data.space.layout.sizes == [2] else None

    def _grown(self, features: np.ndarray, targets: Tensor, weights: np.ndarray | None) -> _Grown:
        shares, own = targets[:, -1].numpy(), np.ones(len(targets)) if weights is None else weights
        rare = shares if shares.mean() < 0.5 else 1 - shares
        usual = np.average(own, weights=rare + TINY)
        leaf = min(_ROWS_PER_LEAF * usual / own.sum(), _LARGEST_LEAF)
        settings = self._settings(len(features)) | {"min_weight_fraction_leaf": leaf}
        trees = [x.tree_ for x in RandomForestRegressor(**settings).fit(features, shares, weights)]
        grid = torch.linspace(0, 1, _STEPS + 1)
        goals = torch.column_stack([1 - grid, grid])[:, -targets.shape[1] :].contiguous()
        return _Grown(trees, goals, [np.rint(_STEPS * tree.value[:, 0, 0]) for tree in trees])

    def _count(self, rows: int) -> int:
        return super()._count(rows) // 2  # smooth trees need fewer


def laid_out(
    trees: Sequence[Sequence[np.ndarray]], values: Sequence[np.ndarray]
) -> tuple[dict[str, Tensor], Tensor]:
    """Trees with their nodes in the order that `Forest` has them, and a value for each node.

    A tree is each node's left and right child, column and threshold. A leaf's children are −1.
    """
    parts, start = [], 0
    for (lefts, rights, columns, thresholds), own in zip(trees, values, strict=True):
        is_leaf = lefts < 0
        order = np.append(0, np.stack([lefts, rights], 1)[~is_leaf])
        number = start + np.argsort(order)
        left = np.where(is_leaf, number, number[lefts])
        by_node = np.maximum(columns, 0), np.where(is_leaf, np.inf, thresholds), left, own
        parts.append(([start], *(each[order] for each in by_node)))
        start += len(order)
    return _joined(*(torch.from_numpy(np.concatenate(each)) for each in zip(*parts, strict=True)))


def _joined(
    roots: Tensor, columns: Tensor, thresholds: Tensor, lefts: Tensor, by_node: Tensor
) -> tuple[dict[str, Tensor], Tensor]:
    level, depth = roots, 0
    while len(level := lefts[level][lefts[level] != level]):
        level, depth = torch.cat([level, level + 1]), depth + 1
    numbers = {"roots": roots, "columns": columns, "lefts": lefts}
    nodes = {name: each.int() for name, each in numbers.items()}
    return nodes | {"thresholds": thresholds.float(), "depth": torch.tensor(depth)}, by_node


def tree_seed() -> int:
    return int(torch.randint(2**30, (), generator=thread_generator()))
