"""Gradient boosting, grown by scikit-learn and kept as tensors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.features.patterns import pairs_of
from semiprior.inference.random_state import thread_generator
from semiprior.learners.learner import on_supervised_rows
from semiprior.learners.level_means import LevelMeans
from semiprior.models.boosted import BoostedTrees
from semiprior.training.run import Run


class _Sample(NamedTuple):
    inputs: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    groups: Tensor


@dataclass(frozen=True)
class Boosting:
    """A booster for each label. More rows bring larger trees.

    Attributes:
        rows_per_leaf: A tree has a leaf for so many rows outside the commonest class, within
            `leaves`.
        rounds: The usual number, and the most. From `rows_to_tune` such rows, a `tuning_share` of
            all is set aside to find it. With no time for that, it learns at the `hasty_rate`.
        tuning_times: That makes it about so many times as slow.
        fewest_rows, rows_per_logit: With fewer labels it adds only noise to the mix.
        most_seconds: It is left out where the usual rounds would take longer, and takes no more
            than fit in that time.
    """

    name: str = "boosting"
    levels: LevelMeans = LevelMeans()
    learning_rate: float = 0.05
    hasty_rate: float = 0.1
    leaves: tuple[int, int] = (8, 63)
    rows_per_leaf: int = 60
    rounds: tuple[int, int] = (150, 1000)
    rows_to_tune: int = 300
    tuning_share: float = 0.2
    tuning_times: float = 4.0
    patience: int = 30
    least_leaf: int = 10
    column_share: float = 0.3
    few_columns: int = 4
    penalty: float = 5.0
    fewest_rows: int = 100
    rows_per_logit: int = 40
    most_seconds: float = 16.0
    seconds_per_leaf: float = 4e-5
    seconds_per_bin: float = 3e-9
    seconds_per_cell: float = 3e-9

    def cost(self, data: Dataset) -> float | None:
        seconds, width = self._usual_seconds(data), data.space.width
        if seconds and len(data.supervised) * width / (width + 1) >= self.rows_to_tune:
            return min(self.most_seconds, self.tuning_times * seconds)
        return seconds

    def _usual_seconds(self, data: Dataset) -> float | None:
        rows, width, columns = len(data.supervised), data.space.width, data.x.values.shape[1]
        fewest = max(self.fewest_rows, self.rows_per_logit * width)
        if not isinstance(data.x, TableFeatures) or rows < fewest:
            return None
        leaves = np.clip(rows * width / (width + 1) / self.rows_per_leaf, *self.leaves)
        leaf = self.seconds_per_leaf + self.seconds_per_bin * columns * min(rows, 256)
        seconds = width * self.rounds[0] * (leaves * leaf + self.seconds_per_cell * rows * columns)
        return float(seconds) if seconds <= self.most_seconds else None

    @on_supervised_rows
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.x, TableFeatures)
        layout, weights = data.space.layout, data.design.weights(torch.arange(len(data)))
        numbers, marginals = data.x.level_numbers, data.space.marginals(data.targets)
        by_level, read = self.levels(numbers, marginals, weights, data.groups)
        inputs = torch.cat([data.x.values, read], 1).numpy()
        by_label = layout.probabilities(data.space.marginals(data.targets)).split(layout.sizes, 1)
        # Where a row's label is a guess, it is drawn. Where nothing is known of it, it is left out.
        is_told = data.space.is_known(data.known) | ~data.space.is_known(data.known).any(1, True)
        usual = self._usual_seconds(data) or self.most_seconds
        times = self.most_seconds / usual / 2  # it is grown twice
        most = min(self.rounds[1], int(self.rounds[0] * times))
        groups = torch.arange(len(data)) if data.groups is None else data.groups
        trees, states, starts = [], [], torch.zeros(layout.states)
        for first, chances, rows in zip(layout.first_states, by_label, is_told.T, strict=True):
            classes = torch.multinomial(
                chances[rows].clamp(min=0) + 1e-12, 1, generator=thread_generator()
            )[:, 0]
            sample = _Sample(inputs[rows], classes.numpy(), weights[rows].numpy(), groups[rows])
            own = self._grown(sample, chances.shape[1], most)
            starts[first : first + chances.shape[1]] = own[0]
            trees += [nodes for _, nodes in own[1]]
            states += [first + state for state, _ in own[1]]
        return BoostedTrees(
            **tree_tensors(trees or [STUMP]),
            shape=torch.tensor([data.x.values.shape[1], numbers.shape[1]]),
            by_level=by_level,
            to_logits=layout.logits(torch.eye(layout.states)[states or [0]]),
            intercepts=layout.logits(starts),
        )

    def _grown(
        self, sample: _Sample, states: int, most: int
    ) -> tuple[Tensor, list[tuple[int, Any]]]:
        """Each state's starting score, and each tree with the state that it adds to."""
        inputs, classes, weights, _ = sample
        counts = np.bincount(classes, minlength=states)
        starts = np.log((counts + 0.5) / (counts.max() + 0.5))
        if np.count_nonzero(counts) < 2:
            return torch.tensor(starts), []
        others = len(classes) - counts.max()
        booster = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_iter=self.rounds[0],
            max_leaf_nodes=int(np.clip(others // self.rows_per_leaf, *self.leaves)),
            min_samples_leaf=self.least_leaf,
            max_features=min(1.0, max(self.column_share, self.few_columns / inputs.shape[1])),
            l2_regularization=self.penalty,
            early_stopping=False,
            random_state=int(
                torch.randint(torch.iinfo(torch.int32).max, (), generator=thread_generator())
            ),
        )
        own = None if np.ptp(weights) == 0 else weights
        if others >= self.rows_to_tune and most <= self.rounds[0]:
            booster.set_params(learning_rate=self.hasty_rate)
        elif others >= self.rows_to_tune:
            booster.set_params(max_iter=self._best_rounds(clone(booster), sample, own, most))
        booster.fit(inputs, classes, own)
        # scikit-learn has no public way to its trees. A test holds that these give its scores.
        scored, baseline = (
            booster.classes_[-booster.n_trees_per_iteration_ :],
            booster._baseline_prediction,
        )
        starts[booster.classes_] = 0
        starts[scored] = baseline.ravel()
        rounds = booster._predictors
        return torch.tensor(starts), [
            (int(s), t.nodes) for each in rounds for s, t in zip(scored, each, strict=True)
        ]

    def _best_rounds(self, booster: Any, sample: _Sample, weights: Any, most: int) -> int:
        inputs, classes, _, groups = sample
        lots = torch.rand(len(classes), generator=thread_generator())[
            pairs_of(groups)[1]
        ]  # one for a group
        is_out = lots.numpy() < self.tuning_share
        is_out[np.unique(classes, return_index=True)[1]] = False
        if not 0 < is_out.mean() < 0.5:  # the groups are few
            return self.rounds[0]
        booster.set_params(max_iter=most, early_stopping=True, n_iter_no_change=self.patience)
        booster.fit(
            inputs[~is_out],
            classes[~is_out],
            None if weights is None else weights[~is_out],
            X_val=inputs[is_out],
            y_val=classes[is_out],
            sample_weight_val=None if weights is None else weights[is_out],
        )
        # More rows bear more rounds.
        return int((1 + booster.validation_score_.argmax()) / (1 - self.tuning_share))


STUMP = np.array(
    [(0.0, 0, 0.0, 0, 0, 0, 1)],
    [
        ("value", "f8"),
        ("feature_idx", "i8"),
        ("num_threshold", "f8"),
        ("left", "u4"),
        ("right", "u4"),
        ("depth", "u4"),
        ("is_leaf", "u1"),
    ],
)


def tree_tensors(trees: list[Any]) -> dict[str, Tensor]:
    parts, start = [], 0
    for nodes in trees:
        is_leaf = nodes["is_leaf"] > 0
        order = np.append(0, np.stack([nodes["left"], nodes["right"]], 1)[~is_leaf]).astype(int)
        number = start + np.argsort(order)
        left = np.where(is_leaf, number, number[nodes["left"]])
        threshold = np.where(is_leaf, np.inf, nodes["num_threshold"])
        by_node = (nodes["feature_idx"], _rounded_down(threshold), left, nodes["value"])
        parts.append(([start], *(values[order] for values in by_node)))
        start += len(nodes)
    roots, columns, thresholds, lefts, values = (
        torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*parts, strict=True)
    )
    return {
        "roots": roots.int(),
        "columns": columns.int(),
        "thresholds": thresholds,
        "lefts": lefts.int(),
        "values": values.float(),
        "depth": torch.tensor(max(int(nodes["depth"].max()) for nodes in trees)),
    }


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """To float32, so that every feature stays on its side."""
    near = thresholds.astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32("-inf")), near)
