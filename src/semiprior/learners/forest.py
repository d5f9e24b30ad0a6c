"""Extremely randomised trees, grown by scikit-learn and kept as tensors."""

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
from semiprior.learners.readout import Readout
from semiprior.models.trees import Forest
from semiprior.training.run import Run


@dataclass(frozen=True)
class Trees:
    """A forest that is grown until each leaf is pure. No scale of the columns matters to it.

    Attributes:
        trees: The fewest and the most. Between them there are `trees_per_row`, as far as
            `most_leaves` allows.
        most_outputs: More are projected at random, which keeps their distances.
        most_cells: It keeps each distinct target, and no more numbers than this.
    """

    name: str = "trees"
    grower: Callable[..., Any] = ExtraTreesRegressor
    readout: Readout = Readout()
    trees: tuple[int, int] = (50, 200)
    trees_per_row: int = 4
    most_rows: int = 20_000
    most_leaves: int = 500_000
    most_depth: int = 40
    most_outputs: int = 16
    most_cells: int = 5_000_000
    usual_distinct_targets: int = 3000
    seconds_per_leaf: float = 5e-6

    def cost(self, data: Dataset) -> float | None:
        rows = min(len(data.supervised), self.most_rows)
        cells = min(rows, self.usual_distinct_targets) * data.space.size
        if not isinstance(data.x, TableFeatures) or cells > self.most_cells:
            return None
        return self.seconds_per_leaf * rows * self._count(rows)

    @on_supervised_rows
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        at = torch.randperm(len(data), generator=thread_generator())[: self.most_rows]
        features, targets = data.x.values[at].numpy(), data.targets[at]
        distinct, goal_of_row = targets.unique(dim=0, return_inverse=True)
        if targets.shape[1] > self.most_outputs:
            targets = targets @ torch.randn(
                targets.shape[1], self.most_outputs, generator=thread_generator()
            )
        weights = None if data.design.weight is None else data.design.weights(at).numpy()
        grown = self.grower(
            self._count(len(at)),
            max_features="sqrt",
            max_depth=self.most_depth,
            random_state=int(
                torch.randint(torch.iinfo(torch.int32).max, (), generator=thread_generator())
            ),
        ).fit(features, targets.squeeze(1).numpy(), weights)
        nodes = _nodes(grown, features, goal_of_row)
        return Forest(**nodes, goals=distinct, **self.readout.tensors(data))

    def _count(self, rows: int) -> int:
        return int(np.clip(min(self.trees_per_row * rows, self.most_leaves // rows), *self.trees))


@dataclass(frozen=True)
class BestSplitTrees(Trees):
    """A random forest, for one label with two values. It finds sharp thresholds from few rows."""

    name: str = "forest"
    grower: Callable[..., Any] = RandomForestRegressor
    most_leaves: int = 300_000
    fewest_rows: int = 100
    most_columns: int = 300

    def cost(self, data: Dataset) -> float | None:
        suits = data.space.layout.sizes == [2] and data.x.values.shape[1] <= self.most_columns
        return super().cost(data) if suits and len(data.supervised) >= self.fewest_rows else None


def _nodes(
    grown: ExtraTreesRegressor, features: np.ndarray, goal_of_row: Tensor
) -> dict[str, Tensor]:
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
