"""Trees for continuous targets: extremely randomised ones, and gradient-boosted ones."""

import math
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor, nn

from semiprior.data.regression import RegressionData
from semiprior.features.kinds import TableFeatures
from semiprior.inference.random_state import thread_generator
from semiprior.learners.boosting import lightgbm_loads, target_encoding
from semiprior.learners.forest import laid_out, tree_seed
from semiprior.learners.regression import Scaled, by_target
from semiprior.models.boosted import BoostedTrees
from semiprior.training.run import Run

_MOST_ROWS, _MOST_DEPTH, _MOST_LEAVES, _FEWEST_TREES = 20_000, 24, 300_000, 30
_ROWS_PER_LEAF = 2  # so that no leaf spells out a row's target
_MOST_TRIED = 60  # columns at a split
_FEWEST_BOOSTED = 30
_ROWS_TO_TUNE, _USUAL_ROUNDS, _MOST_ROUNDS, _PATIENCE = 1000, 250, 2000, 50


@dataclass(frozen=True)
class RandomTrees:
    """Extremely randomised trees (Geurts et al., 2006)."""

    name: str = "trees"
    most_trees: int = 150

    def cost(self, data: RegressionData) -> float:
        rows, tried = min(len(data.labelled), _MOST_ROWS), min(data.x.values.shape[1], _MOST_TRIED)
        return data.targets.shape[1] * self._count(rows) * (1e-3 + 3e-7 * rows * tried)

    def fit(self, data: RegressionData, run: Run) -> Scaled:
        part = data.labelled_part

        def fit_one(rows: Tensor, targets: Tensor, place: Tensor) -> nn.Module:
            at = torch.randperm(len(rows), generator=thread_generator())[:_MOST_ROWS]
            given = part.x.values[rows[at]], targets[at], part.design.weights(rows[at])
            return forest(*given, place, _ROWS_PER_LEAF, self._count(len(at)))

        return part.once((self, run.seed, run.part), lambda: by_target(part, fit_one))

    def _count(self, rows: int) -> int:
        return int(np.clip(min(2 * rows, _MOST_LEAVES // rows), _FEWEST_TREES, self.most_trees))


def forest(
    features: Tensor,
    targets: Tensor,
    weights: Tensor,
    place: Tensor,
    rows_per_leaf: int,
    count: int,
) -> BoostedTrees:
    """The mean of some trees, as the output at the one-hot `place`."""
    grown = ExtraTreesRegressor(
        count,
        max_features=min(math.ceil(0.7 * features.shape[1]), _MOST_TRIED),
        max_depth=_MOST_DEPTH,
        min_samples_leaf=rows_per_leaf,
        random_state=tree_seed(),
    ).fit(features.numpy(), targets.numpy(), weights.numpy())
    trees = [
        (x.children_left, x.children_right, x.feature, x.threshold, x.value[:, 0, 0] / len(grown))
        for x in (each.tree_ for each in grown)
    ]
    return _as_model(trees, place, (features.shape[1], 0), torch.zeros(1, 1))


@dataclass(frozen=True)
class BoostedRegression:
    """Gradient boosting (Friedman, 2001) by LightGBM. With many rows, a fifth picks the rounds."""

    name: str = "boosting"

    def cost(self, data: RegressionData) -> float | None:
        rows, columns = len(data.labelled), data.x.values.shape[1]
        rounds = _USUAL_ROUNDS if rows < _ROWS_TO_TUNE else _MOST_ROUNDS
        per_round = _leaves(rows) * (3e-5 + 3e-7 * columns) + 2e-9 * rows * columns
        fewest = np.count_nonzero(~np.isnan(data.targets), axis=0).min()
        suits = fewest >= _FEWEST_BOOSTED and lightgbm_loads()
        return data.targets.shape[1] * rounds * per_round if suits else None

    def fit(self, data: RegressionData, run: Run) -> Scaled:
        part = data.labelled_part
        return part.once(
            (self, run.seed, run.part), lambda: by_target(part, partial(_boosted, part))
        )


def _boosted(data: RegressionData, rows: Tensor, targets: Tensor, place: Tensor) -> nn.Module:
    import lightgbm

    assert isinstance(data.x, TableFeatures)
    weights, levels = data.design.weights(rows), data.x.level_numbers[rows]
    groups = rows if data.groups is None else data.groups[rows]
    by_level, encoded = target_encoding(levels, targets.unsqueeze(1), weights, groups)
    features = torch.cat([data.x.values[rows], encoded], 1).numpy()
    is_tuned = len(rows) >= _ROWS_TO_TUNE
    settings = {
        "learning_rate": 0.05 if is_tuned else 0.03,
        "num_leaves": _leaves(len(rows)),
        "max_depth": 14,
        "min_data_in_leaf": 10 if is_tuned else 5,
        "min_data_in_bin": 1,
        "feature_fraction": min(0.6, _MOST_TRIED / features.shape[1]),
        "bagging_fraction": 0.9 if is_tuned else 0.6,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "use_missing": False,
        "seed": tree_seed(),
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1 if sys.platform == "darwin" else torch.get_num_threads(),
        "verbosity": -1,
    }

    def dataset(at: Any) -> lightgbm.Dataset:
        return lightgbm.Dataset(features[at], targets.numpy()[at], weight=weights.numpy()[at])

    numbers, rounds = groups.unique(return_inverse=True)[1], _USUAL_ROUNDS
    is_out = (torch.rand(len(rows), generator=thread_generator())[numbers] < 0.2).numpy()
    if is_tuned and 0 < is_out.mean() < 0.5:
        stopping = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
        trial = lightgbm.train(
            settings, dataset(~is_out), _MOST_ROUNDS, [dataset(is_out)], callbacks=[*stopping]
        )
        rounds = round(1.2 * trial.best_iteration)
    dumped = lightgbm.train(settings, dataset(slice(None)), rounds).dump_model()["tree_info"]
    trees = [_nodes(each["tree_structure"]) for each in dumped]
    return _as_model(trees, place, (data.x.values.shape[1], levels.shape[1]), by_level)


def _nodes(root: dict[str, Any]) -> tuple[np.ndarray, ...]:
    """One of LightGBM's trees, as scikit-learn lays its own out."""
    queue, nodes = [root], []
    for node in queue:
        if "leaf_value" in node:
            nodes.append((-1, -1, 0, 0.0, node["leaf_value"]))
        else:
            nodes.append(
                (len(queue), len(queue) + 1, node["split_feature"], node["threshold"], 0.0)
            )
            queue += [node["left_child"], node["right_child"]]
    return tuple(map(np.array, zip(*nodes, strict=True)))


def _as_model(
    trees: list[Any], place: Tensor, shape: tuple[int, int], by_level: Tensor
) -> BoostedTrees:
    """A tree gives each node's children, column, threshold and value."""
    nodes, values = laid_out([x[:-1] for x in trees], [x[-1] * (x[0] < 0) for x in trees])
    return BoostedTrees(
        **nodes,
        values=values.float(),
        shape=torch.tensor(shape),
        by_level=by_level,
        to_logits=place.repeat(len(trees), 1),
        intercepts=0 * place,
    )


def _leaves(rows: int) -> int:
    return int(np.clip(rows // 200, 6, 63))
