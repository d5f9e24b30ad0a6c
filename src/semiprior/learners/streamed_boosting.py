"""Gradient boosting on all the labelled rows. Each round's trees are grown on one block."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.grower import TreeGrower
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from torch import Tensor, nn

from semiprior.data.block_store import MOST_BINS, Bins, Block
from semiprior.data.dataset import Dataset
from semiprior.inference.proportions import TINY
from semiprior.learners.boosting import STUMP, tree_tensors
from semiprior.learners.streamed import on_every_row, stream_of, streamed_rows
from semiprior.models.boosted import BoostedTrees
from semiprior.training.checkpoint import State
from semiprior.training.run import Run

# The logit that a tree adds to, and its nodes.
Tree = tuple[int, np.ndarray]

_NO_CATEGORIES = np.zeros((0, 8), np.uint32)


@dataclass(frozen=True)
class StreamedBoosting:
    """Newton's steps on the likelihood under the rules, with scikit-learn's grower of trees.

    Attributes:
        many_rows: From so many on, the rate is doubled, which they bear.
        rows_per_leaf: A tree has a leaf for so many of a block's rows, within `leaves`.
        patience: It stops once so many rounds have gained under `least_gain` on the tuning rows.
        untuned_rounds: Where no row is left to tune on.
        most_logits, most_columns: With more, the network does as well in far less time.
    """

    name: str = "boosting on all rows"
    learning_rate: float = 0.1
    many_rows: int = 1_000_000
    leaves: tuple[int, int] = (31, 127)
    rows_per_leaf: int = 30_000
    most_depth: int = 14
    least_leaf: int = 20
    penalty: float = 10.0
    least_curvature: float = 1e-3
    column_share: float = 0.5
    few_columns: int = 8
    patience: int = 40
    least_gain: float = 2e-4
    rounds: int = 2000
    untuned_rounds: int = 300
    most_trees: int = 6000
    most_logits: int = 30
    most_columns: int = 300
    seconds_per_cell: float = 5e-9
    cells_for_a_walk: int = 4

    def cost(self, data: Dataset) -> float | None:
        rows, columns, logits = streamed_rows(data), data.x.values.shape[1], len(_grown(data))
        if not rows or columns > self.most_columns or logits > self.most_logits:
            return None
        cells = min(rows, 2_500_000) * columns + self.cells_for_a_walk * rows
        rounds = min(math.sqrt(rows), self.rounds, self.most_trees / logits)
        return self.seconds_per_cell * cells * logits * rounds

    @on_every_row
    def fit(self, data: Dataset, run: Run, entry: str) -> nn.Module:
        every, store = stream_of(data)
        trees, losses = _restored(run.checkpoint.states.get(entry))
        scores = _Scores(store.folder / entry, data.base_logits, trees)
        tuning, per_round = store.block(0), len(_grown(data)) * run.processes.count
        for_tuning = torch.from_numpy(every.weights(tuning))
        total = sum(run.processes.gathered(float(for_tuning.sum())))
        most = min(self.rounds if total else self.untuned_rounds, self.most_trees // per_round)
        while len(losses) < most and not (total and self._share_done(losses) >= 1):
            number = 1 + len(losses) % (len(store.sizes) - 1)
            block = store.block(number)
            random = np.random.default_rng(run.reseed(f"{run.title(self.name)} {len(losses)}"))
            own = self._round(data, block, scores.of(number, block), run.processes.count, random)
            for rank, theirs in enumerate(run.processes.gathered([tree for tree, _ in own])):
                trees += theirs
                if rank == run.processes.rank:
                    scores.know(number, [leaves for _, leaves in own])
            fit = float(for_tuning @ tuning.log_likelihood(scores.of(0, tuning)).float())
            losses.append(-sum(run.processes.gathered(fit)) / (total or 1))
            if run.checkpoint.is_due:
                run.checkpoint.keep(entry, _state(trees, losses))
            run.progress.reach(
                max(len(losses) / most, min(1, self._share_done(losses)) * bool(total))
            )
        run.checkpoint.keep(entry, _state(trees, losses))
        best = 1 + int(np.argmin(losses)) if total else len(losses)
        return _model(data, store.bins, trees[: best * per_round])

    def _share_done(self, losses: list[float]) -> float:
        """From 1 up, it has stalled. Gains fall about as the square of the rounds."""
        if not (earlier := losses[: -self.patience]):
            return 0.0
        gain = 1 - min(losses) / (min(earlier) + TINY)
        return math.sqrt(self.least_gain / max(gain, TINY))

    def _round(
        self, data: Dataset, block: Block, logits: Tensor, processes: int, random: Any
    ) -> list[tuple[Tree, list]]:
        """Each tree with its leaves. Each process adds its share of a step."""
        every, store = stream_of(data)
        if not (weights := every.weights(block)).any():
            return [((at, np.zeros(0, PREDICTOR_RECORD_DTYPE)), []) for at in _grown(data)]
        weights, (slopes, marginals) = (
            weights * float(np.count_nonzero(weights) / weights.sum()),
            block.slopes(logits),
        )
        curvatures = (marginals * (1 - marginals)).clamp_(min=self.least_curvature)
        edges, trees = store.bins.edges, []
        for at in _grown(data):
            grower = TreeGrower(
                block.numbers,
                slopes[:, at].numpy() * weights,
                curvatures[:, at].numpy() * weights,
                max_leaf_nodes=int(np.clip(len(block) // self.rows_per_leaf, *self.leaves)),
                max_depth=self.most_depth,
                min_samples_leaf=self.least_leaf,
                n_bins=MOST_BINS + 1,
                n_bins_non_missing=[len(each) + 1 for each in edges],
                l2_regularization=self.penalty,
                feature_fraction_per_split=min(
                    1.0, max(self.column_share, self.few_columns / len(edges))
                ),
                rng=random,
                shrinkage=self.learning_rate * (1 + (every.count >= self.many_rows)) / processes,
            )
            grower.grow()
            leaves = [(leaf.sample_indices, leaf.value) for leaf in grower.finalized_leaves]
            trees.append(((at, grower.make_predictor(edges).nodes), leaves))
        return trees


class _Scores:
    """Each block's logits under the trees so far. They wait on disk from one visit to the next."""

    def __init__(self, stem: Path, start: Tensor, trees: list[Tree]) -> None:
        self._stem, self._start, self._trees = stem, start.numpy(), trees
        self._done: dict[int, int] = {}
        self._leaves: dict[tuple[int, int], list] = {}

    def know(self, number: int, leaves: list[list]) -> None:
        """Where this block's rows end in the latest trees, which saves walking them."""
        places = enumerate(leaves, len(self._trees) - len(leaves))
        self._leaves = {(number, place): each for place, each in places}

    def of(self, number: int, block: Block) -> Tensor:
        path = f"{self._stem} {number}.npy"
        is_new = number not in self._done
        scores = self._start[:, None].repeat(len(block), 1) if is_new else np.load(path)
        for place in range(self._done.get(number, 0), len(self._trees)):
            at, nodes = self._trees[place]
            if (number, place) in self._leaves:
                change = np.zeros(len(block))
                for rows, value in self._leaves[number, place]:
                    change[rows] = value
                scores[at] += change
            elif len(nodes):
                tree = TreePredictor(nodes, _NO_CATEGORIES, _NO_CATEGORIES)
                scores[at] += tree.predict_binned(block.numbers, MOST_BINS, torch.get_num_threads())
        np.save(path, scores)
        self._done[number] = len(self._trees)
        return torch.from_numpy(scores).T


def _grown(data: Dataset) -> list[int]:
    """The logits that get trees. Of a label's two, one is enough."""
    widths = [column.width for column in data.rules.theory.declared if column.width]
    stops = np.cumsum(widths).tolist()
    pairs = zip(widths, stops, strict=True)
    return [at for width, stop in pairs for at in range(stop - width + (width == 2), stop)]


def _model(data: Dataset, bins: Bins, trees: list[Tree]) -> BoostedTrees:
    places, nodes = zip(*([tree for tree in trees if len(tree[1])] or [(0, STUMP)]), strict=True)
    return BoostedTrees(
        **tree_tensors(list(nodes)),
        shape=torch.tensor([len(bins.edges), 0]),
        by_level=torch.zeros(1, data.space.width),
        to_logits=torch.eye(data.space.width)[list(places)],
        intercepts=data.base_logits.clone(),
    )


def _state(trees: list[Tree], losses: list[float]) -> State:
    nodes = np.concatenate([each for _, each in trees])
    fields = {name: torch.from_numpy(nodes[name].astype(float)) for name in nodes.dtype.names or ()}
    shapes = torch.tensor([(at, len(each)) for at, each in trees])
    return fields | {"trees": shapes, "losses": torch.tensor(losses, dtype=torch.float64)}


def _restored(state: State | None) -> tuple[list[Tree], list[float]]:
    if state is None:
        return [], []
    places, sizes = state["trees"].T.tolist()
    nodes = np.zeros(sum(sizes), PREDICTOR_RECORD_DTYPE)
    for name in set(state).intersection(nodes.dtype.names or ()):
        nodes[name] = state[name].numpy()
    by_tree = np.split(nodes, np.cumsum(sizes)[:-1])
    return [*zip(places, by_tree, strict=True)], state["losses"].tolist()
