"""Gradient boosting (Friedman, 2001) on the likelihood under the rules, with LightGBM's trees.

LightGBM is handed each round's gradients and Hessians, so it need not know of rules or partial
labels. It grows a *stage* of ten rounds at a time, on one block of rows. Between stages, blocks
take turns, processes exchange their trees, and a checkpoint can be written.

Importing this module loads LightGBM, which prediction does without.
"""

import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import torch
from torch import Tensor

from semiprior.data.block_store import MOST_BINS, Bins, Block
from semiprior.inference.proportions import TINY
from semiprior.models.boosted import BoostedTrees
from semiprior.training.checkpoint import State

ROUNDS_PER_STAGE = 10

# Boosting stops once so many stages have cut the validation loss by less than this share.
_PATIENCE, _LEAST_GAIN = 4, 2e-4
_LEAST_HESSIAN = 1e-3
_MOST_DEPTH = 14  # a stored model walks every tree as far as the deepest
_ROWS_AT_ONCE = 50_000
_ROWS_FOR_ROW_WISE = 100_000  # from so many on, histograms are summed row by row

# Each process's trees, in LightGBM's text format. A process that had no rows adds none.
Stage = list[str]


class _BlockReader(lightgbm.Sequence):
    """Hands LightGBM a block in batches. At once, it would take four bytes for each one."""

    batch_size = _ROWS_AT_ONCE

    def __init__(self, block: Block) -> None:
        self._numbers = block.numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._numbers[rows].astype(np.float32, order="C")


class _BlockSums(NamedTuple):
    """A block, and for each of its rows the sum of the trees so far: (rows, outputs)."""

    block: Block
    sums: np.ndarray


class Booster:
    """Trees on binned rows, which add to the logits `start` at the positions `outputs`.

    Attributes:
        losses: The validation loss after each stage.
    """

    def __init__(self, bins: Bins, start: Tensor, outputs: list[int], **settings: float) -> None:
        """`settings` are LightGBM's parameters."""
        self._bins, self._start = bins, start
        self._to_logits = torch.eye(len(start))[outputs]
        # On macOS, LightGBM and torch each bring an OpenMP runtime, and a second thread crashes.
        self._threads = 1 if sys.platform == "darwin" else torch.get_num_threads()
        self._settings = settings | {
            "objective": "none",
            "num_class": len(outputs),
            "max_depth": _MOST_DEPTH,
            "num_threads": self._threads,
            "verbosity": -1,
            "deterministic": True,
            # So that it takes each of our bins as one of its own.
            "min_data_in_bin": 1,
            "max_bin": MOST_BINS + 1,
            "feature_pre_filter": False,
            "enable_bundle": False,
        }
        sizes = np.array([max(2, len(edges) + 1) for edges in bins.edges])
        every_bin = np.arange(MOST_BINS)[:, None] % sizes
        self._bin_reference = lightgbm.Dataset(every_bin, params=self._settings).construct()
        self.stages: list[Stage] = []
        self.losses: list[float] = []

    def grow(
        self,
        blocks: Sequence[Callable[[], Block]],
        validation: Block | None,
        rounds: int,
        seed: int,
        *,
        gathered: Callable[[Any], list[Any]] = lambda own: [own],
        folder: Path | None = None,
    ) -> Iterator[float]:
        """Add stages up to `rounds`, or until the validation loss stalls, and keep the best.

        Args:
            blocks: Each reads one. A single block is read once.
            gathered: Gives every process's value. Their trees are averaged.
            folder: Where the sums of several blocks wait for their next turn.

        Yields:
            After each stage, about what share of the work is done.
        """
        most = math.ceil(rounds / ROUNDS_PER_STAGE)
        weight = sum(gathered(float(validation.weights.sum()))) if validation is not None else 0
        watched = self._summed(validation) if validation is not None and weight else None
        stages_summed: dict[int, int] = {}
        while len(self.stages) < most and self._stalling() < 1:
            number = len(self.stages) % len(blocks)
            path = folder / f"{number}.npy" if folder and len(blocks) > 1 else None
            if path or not stages_summed:
                done = stages_summed.get(number, 0)
                rows = self._summed(blocks[number](), np.load(path) if path and done else 0, done)
                dataset = self._dataset(rows.block)
            own = self._stage(rows, dataset, seed + len(self.stages))
            self.stages.append([each for each in gathered(own and own[0]) if each])
            self._add(rows, self.stages[-1], own)
            stages_summed[number] = len(self.stages)
            if path:
                np.save(path, rows.sums)
            if watched:
                self._add(watched, self.stages[-1])
                self.losses.append(sum(gathered(self._loss(watched))) / weight)
            yield min(1, max(len(self.stages) / most, self._stalling()))

    @property
    def best_stages(self) -> int:
        return 1 + int(np.argmin(self.losses)) if self.losses else len(self.stages)

    def model(self, plain_columns: int, level_columns: int, by_level: Tensor) -> BoostedTrees:
        """The trees up to the best stage, as tensors. See `BoostedTrees` for the arguments."""
        nodes: list[tuple[int, float, int, float]] = []
        roots, outputs, depth = [], [], 0
        for output, tree, share in self._trees():
            roots.append(len(nodes))
            outputs.append(output)
            queue = [(tree, 0)]
            for node, level in queue:
                depth = max(depth, level)
                if "leaf_value" in node:
                    nodes.append((0, math.inf, len(nodes), share * node["leaf_value"]))
                    continue
                column = node["split_feature"]
                threshold = self._bins.edges[column][int(node["threshold"])]
                nodes.append((column, float(threshold), roots[-1] + len(queue), 0.0))
                queue += [(node["left_child"], level + 1), (node["right_child"], level + 1)]
        columns, thresholds, lefts, values = map(torch.tensor, zip(*nodes, strict=True))
        return BoostedTrees(
            roots=torch.tensor(roots).int(),
            columns=columns.int(),
            thresholds=thresholds,
            lefts=lefts.int(),
            values=values,
            depth=torch.tensor(depth),
            shape=torch.tensor([plain_columns, level_columns]),
            by_level=by_level,
            to_logits=self._to_logits[outputs],
            intercepts=self._start.clone(),
        )

    def state(self) -> State:
        text = bytearray(json.dumps([self.stages, self.losses]).encode())
        return {"lightgbm": torch.frombuffer(text, dtype=torch.uint8)}

    def restore(self, state: State) -> None:
        """A state with no such entry holds another library's trees, which are grown afresh."""
        if "lightgbm" in state:
            self.stages, self.losses = json.loads(state["lightgbm"].numpy().tobytes())

    def _stalling(self) -> float:
        """From 1 up, the loss has stalled. Gains fall about as the square of the rounds."""
        if not (earlier := self.losses[:-_PATIENCE]):
            return 0.0
        gain = 1 - min(self.losses) / (min(earlier) + TINY)
        return math.sqrt(_LEAST_GAIN / max(gain, TINY))

    def _dataset(self, block: Block) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            _BlockReader(block), reference=self._bin_reference, params=self._settings
        )

    def _stage(
        self, rows: _BlockSums, dataset: lightgbm.Dataset, seed: int
    ) -> tuple[str, np.ndarray] | None:
        """New trees, and what they add to these rows."""
        if not len(rows.block):
            return None
        weights = torch.from_numpy(rows.block.weights / rows.block.weights.mean()).unsqueeze(1)
        derivatives = np.empty((2, *rows.sums.T.shape), np.float32).mT  # in LightGBM's order

        def objective(added: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
            gradients, hessians = torch.from_numpy(derivatives)
            for at in _batches(rows.block):
                sums = rows.sums[at] + added.reshape(rows.sums.shape)[at].astype(np.float32)
                by_logit, marginals = rows.block.gradients(self._logits(sums), at)
                marginals = marginals @ self._to_logits.T
                gradients[at] = weights[at] * (by_logit @ self._to_logits.T)
                hessians[at] = weights[at] * (marginals * (1 - marginals)).clamp_(_LEAST_HESSIAN)
            return derivatives[0].reshape(added.shape), derivatives[1].reshape(added.shape)

        # Left alone, LightGBM picks its way of summing by timing both, so a seed would not fix it.
        way = "force_row_wise" if len(rows.block) >= _ROWS_FOR_ROW_WISE else "force_col_wise"
        trees = lightgbm.Booster(self._settings | {way: True, "seed": seed % 2**31}, dataset)
        for _ in range(ROUNDS_PER_STAGE):
            trees.update(fobj=objective)
        # LightGBM has the training rows' sums already, and shows them only to a metric.
        added = np.empty(rows.sums.shape)

        def keep(sums: np.ndarray, _: lightgbm.Dataset) -> list:
            added[:] = sums.reshape(added.shape)
            return []

        trees.eval_train(keep)
        return trees.model_to_string(), added

    def _summed(self, block: Block, sums: np.ndarray | int = 0, done: int = 0) -> _BlockSums:
        """`sums` are those of the first `done` stages."""
        rows = _BlockSums(block, sums + np.zeros((len(block), len(self._to_logits)), np.float32))
        for stage in self.stages[done:]:
            self._add(rows, stage)
        return rows

    def _add(
        self, rows: _BlockSums, stage: Stage, own: tuple[str, np.ndarray] | None = None
    ) -> None:
        for text in stage if len(rows.block) else ():
            added = own[1] if own and own[0] == text else self._predicted(text, rows.block)
            rows.sums[:] += added / len(stage)

    def _predicted(self, text: str, block: Block) -> np.ndarray:
        trees, reader = lightgbm.Booster(model_str=text), _BlockReader(block)
        parts = [trees.predict(reader[at], num_threads=self._threads) for at in _batches(block)]
        return np.concatenate(parts).reshape(len(block), -1)

    def _logits(self, sums: np.ndarray) -> Tensor:
        return torch.addmm(self._start, torch.from_numpy(sums), self._to_logits)

    def _loss(self, rows: _BlockSums) -> float:
        log_likelihood = rows.block.log_likelihood(self._logits(rows.sums))
        return -float(rows.block.weights @ log_likelihood.numpy())

    def _trees(self) -> Iterator[tuple[int, dict[str, Any], float]]:
        """Each tree's output, its root in LightGBM's dump, and its weight."""
        yield 0, {"leaf_value": 0.0}, 0.0  # a model needs one, even if nothing could be split
        for stage in self.stages[: self.best_stages]:
            for text in stage:
                for tree in lightgbm.Booster(model_str=text).dump_model()["tree_info"]:
                    output = tree["tree_index"] % len(self._to_logits)
                    yield output, tree["tree_structure"], 1 / len(stage)


def _batches(block: Block) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(block), _ROWS_AT_ONCE)]
