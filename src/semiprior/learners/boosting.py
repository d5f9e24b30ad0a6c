"""Gradient-boosted trees: on the rows in memory, and on all the labelled rows of a stream."""

import math
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.block_store import Bins, Block
from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.inference.random_state import thread_generator
from semiprior.learners.forest import tree_seed
from semiprior.learners.learner import on_supervised_rows
from semiprior.learners.streamed import on_every_row, streamed_rows
from semiprior.training.run import Run

# With fewer labelled rows, in all or for each logit, boosting adds only noise to the ensemble.
_FEWEST_ROWS, _ROWS_PER_LOGIT = 100, 40
# A tree has a leaf for so many rows outside the commonest class.
_ROWS_PER_LEAF, _LEAVES = 60, (8, 63)
# From so many such rows on, a share of all rows is set aside to choose the number of rounds.
_ROWS_TO_TUNE, _VALIDATION_SHARE, _TUNING_SLOWDOWN = 300, 0.2, 4.0
_USUAL_ROUNDS, _MOST_ROUNDS = 150, 1000
# Boosting is left out where the usual rounds would take longer, and tunes only within this time.
_MOST_SECONDS = 16.0
_SECONDS_PER_LEAF, _SECONDS_PER_BIN, _SECONDS_PER_CELL = 4e-5, 3e-9, 3e-9
_SECONDS_PER_EDGE = 5e-9

# With more columns or logits, the streamed network does as well in far less time.
_MOST_STREAMED_COLUMNS, _MOST_STREAMED_LOGITS = 300, 30
_STREAMED_ROWS_PER_LEAF, _STREAMED_LEAVES = 30_000, (31, 127)
_ROWS_FOR_DOUBLE_RATE = 1_000_000
_MOST_TREES, _UNVALIDATED_ROUNDS = 6000, 300

# In target encoding, the mean of all rows counts as so many rows of each level.
_PRIOR_ROWS, _ENCODING_FOLDS = 10.0, 5


@dataclass(frozen=True)
class Boosting:
    """Boosting on the rows in memory, with target encoding for categories of very many levels."""

    name: str = "boosting"

    def cost(self, data: Dataset) -> float | None:
        rows, width, seconds = len(data.supervised), data.space.width, _usual_seconds(data)
        suits = isinstance(data.x, TableFeatures) and seconds <= _MOST_SECONDS
        if not suits or rows < max(_FEWEST_ROWS, _ROWS_PER_LOGIT * width) or not lightgbm_loads():
            return None
        is_tuned = rows * width / (width + 1) >= _ROWS_TO_TUNE
        return min(_MOST_SECONDS, _TUNING_SLOWDOWN * seconds) if is_tuned else seconds

    @on_supervised_rows
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        from semiprior.training.boosting import ROUNDS_PER_STAGE, Booster

        assert isinstance(data.x, TableFeatures)
        space, weights = data.space, data.design.weights(torch.arange(len(data)))
        levels, marginals = data.x.level_numbers, space.marginals(data.targets)
        by_level, encoded = target_encoding(levels, marginals, weights, data.groups)
        bins = Bins.of(features := torch.cat([data.x.values, encoded], 1).numpy())
        soft_labels = marginals if len(data.blank) else None
        rows = Block(space, bins.numbers(features), data.known, weights.numpy(), soft_labels)
        mean_target = (weights @ data.targets + data.proportions) / (weights.sum() + 1)
        start, minority = space.logits(mean_target, len(data)), _minority_rows(data)
        seed = tree_seed()

        def grown(training: Block, validation: Block | None, rounds: int, rate: float) -> Booster:
            booster = Booster(
                bins,
                start,
                _outputs(data),
                learning_rate=rate,
                num_leaves=int(np.clip(minority // _ROWS_PER_LEAF, *_LEAVES)),
                min_data_in_leaf=10,
                lambda_l2=5.0,
                feature_fraction_bynode=min(1.0, max(0.3, 4 / features.shape[1])),
            )
            for _ in booster.grow([lambda: training], validation, rounds, seed):
                run.progress.advance(0)
            return booster

        rounds, rate = _USUAL_ROUNDS, 0.05
        affordable = int(_USUAL_ROUNDS * _MOST_SECONDS / _usual_seconds(data) / 2)  # grown twice
        if minority >= _ROWS_TO_TUNE and affordable <= _USUAL_ROUNDS:
            rate *= 2
        elif minority >= _ROWS_TO_TUNE and (is_out := _validation_rows(data)) is not None:
            trial = grown(
                rows.take(~is_out), rows.take(is_out), min(affordable, _MOST_ROUNDS), rate
            )
            # More rows bear more rounds.
            rounds = int(ROUNDS_PER_STAGE * trial.best_stages / (1 - _VALIDATION_SHARE))
        booster = grown(rows, None, rounds, rate)
        return booster.model(data.x.values.shape[1], levels.shape[1], by_level)


@dataclass(frozen=True)
class StreamedBoosting:
    """Boosting on all the labelled rows, for up to `rounds`. Block 0 tells when to stop."""

    name: str = "boosting on all rows"
    learning_rate: float = 0.1
    rounds: int = 2000

    def cost(self, data: Dataset) -> float | None:
        rows, columns, logits = streamed_rows(data), data.x.values.shape[1], len(_outputs(data))
        is_too_wide = columns > _MOST_STREAMED_COLUMNS or logits > _MOST_STREAMED_LOGITS
        if not rows or is_too_wide or not lightgbm_loads():
            return None
        # A tree is grown on one block, and each other row then walks it.
        cells = min(rows, 2_500_000) * columns + 20 * rows
        rounds = min(math.sqrt(rows), self.rounds, _MOST_TREES / logits)
        return _SECONDS_PER_CELL * cells * logits * rounds

    @on_every_row
    def fit(self, data: Dataset, run: Run, entry: str) -> nn.Module:
        from semiprior.training.boosting import Booster

        assert data.stream and data.stream.store
        stream, store, processes = data.stream, data.stream.store, run.processes
        columns, outputs, validation = len(store.bins.edges), _outputs(data), stream.block(0)
        booster = Booster(
            store.bins,
            data.base_logits,
            outputs,
            learning_rate=self.learning_rate * (2 if stream.count >= _ROWS_FOR_DOUBLE_RATE else 1),
            num_leaves=int(np.clip(store.sizes[1] // _STREAMED_ROWS_PER_LEAF, *_STREAMED_LEAVES)),
            min_data_in_leaf=20,
            lambda_l2=10.0,
            feature_fraction_bynode=min(1.0, max(0.5, 8 / columns)),
        )
        booster.restore(run.checkpoint.states.get(entry, {}))
        rounds = min(self.rounds, _MOST_TREES // (len(outputs) * processes.count))
        if not sum(processes.gathered(len(validation))):
            rounds = min(rounds, _UNVALIDATED_ROUNDS)
        blocks = [partial(stream.block, number) for number in range(1, len(store.sizes))]
        seed = run.reseed(run.title(self.name))
        with tempfile.TemporaryDirectory(dir=store.folder) as folder:
            for share in booster.grow(
                blocks, validation, rounds, seed, gathered=processes.gathered, folder=Path(folder)
            ):
                if run.checkpoint.is_due:
                    run.checkpoint.keep(entry, booster.state())
                run.progress.reach(share)
        run.checkpoint.keep(entry, booster.state())
        return booster.model(columns, 0, torch.zeros(1, data.space.width))


@cache
def lightgbm_loads() -> bool:
    try:
        import lightgbm  # noqa: F401
    except OSError as error:
        warnings.warn(
            f"boosting is left out, since LightGBM cannot be loaded: {str(error).splitlines()[0]}. "
            "It needs OpenMP: on macOS, run `brew install libomp`.",
            RuntimeWarning,
            stacklevel=2,
        )
        return False
    return True


def _outputs(data: Dataset) -> list[int]:
    """The logits that get trees. Of a label's two, one is enough."""
    widths = [column.width for column in data.rules.theory.declared if column.width]
    pairs = zip(widths, np.cumsum(widths).tolist(), strict=True)
    return [at for width, stop in pairs for at in range(stop - width + (width == 2), stop)]


def _usual_seconds(data: Dataset) -> float:
    rows, width, columns = len(data.supervised), data.space.width, data.x.values.shape[1]
    leaves = np.clip(rows * width / (width + 1) / _ROWS_PER_LEAF, *_LEAVES)
    per_leaf = _SECONDS_PER_LEAF + _SECONDS_PER_BIN * columns * min(rows, 256)
    per_tree = leaves * per_leaf + _SECONDS_PER_CELL * rows * columns
    return float(_USUAL_ROUNDS * (width * per_tree + _SECONDS_PER_EDGE * rows * data.rules.edges))


def _minority_rows(data: Dataset) -> int:
    """How many rows lie outside a label's commonest value, in the mean over the labels."""
    layout = data.space.layout
    counts = layout.probabilities(data.space.marginals(data.targets)).sum(0).split(layout.sizes)
    return round(np.mean([float(each.sum() - each.max()) for each in counts]))


def _validation_rows(data: Dataset) -> np.ndarray | None:
    """A mask of whole groups. None where the groups are too few, or some labels are soft."""
    groups = torch.arange(len(data)) if data.groups is None else data.groups
    distinct, group_of_row = groups.unique(return_inverse=True)
    lots = torch.rand(len(distinct), generator=thread_generator())
    is_out = (lots[group_of_row] < _VALIDATION_SHARE).numpy()
    return is_out if 0 < is_out.mean() < 0.5 and not len(data.blank) else None


def target_encoding(
    levels: Tensor, targets: Tensor, weights: Tensor, groups: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Each level's shrunk mean target (Micci-Barreca, 2001), and what the training rows read.

    A row reads the means of the other folds, or it would read its own label, or its copy's.
    """
    size = int(levels.max()) + 2 if levels.numel() else 1  # the last is for any later level

    def means(rows: Tensor) -> Tensor:
        """Less the mean of all rows, so that an unseen level reads 0 in every fold."""
        own, centred = weights[rows], targets[rows]
        centred = own.unsqueeze(1) * (centred - own @ centred / own.sum())
        totals, counts = torch.zeros(size, targets.shape[1]), torch.zeros(size)
        for column in levels[rows].T:
            totals.index_add_(0, column, centred)
            counts.index_add_(0, column, own)
        totals[0] = 0
        return totals / (counts + _PRIOR_ROWS).unsqueeze(1)

    owners = torch.arange(len(levels))
    if groups is not None and len(groups.unique()) >= _ENCODING_FOLDS:
        owners = groups.unique(return_inverse=True)[1]
    shuffled = torch.randperm(int(owners.max()) + 1, generator=thread_generator())
    folds = shuffled[owners] % _ENCODING_FOLDS
    encoded = torch.empty(*levels.shape, targets.shape[1])
    for fold in range(_ENCODING_FOLDS):
        encoded[folds == fold] = means(folds != fold)[levels[folds == fold]]
    return means(torch.arange(len(levels))), encoded.flatten(1)
