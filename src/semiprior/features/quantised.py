"""Embedding texts in onnxruntime, by an encoder in 8-bit integers."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import onnxruntime
import torch

from semiprior.features.transformer_files import TransformerFiles
from semiprior.features.transformer_graph import WORDS, vectors_of
from semiprior.onnx_graph import DOUBLE, INT64, OnnxGraph

_TOKENS_AT_ONCE = 256
_SAMPLED = 64  # of each tensor's numbers, for the fingerprint


class QuantisedEncoder:
    """A long text is cut into equal pieces of tokens, and has their mean by their lengths.

    Attributes:
        fingerprint: A vector that stands for the weights. A text's would not do, since rounding to
            integers magnifies the differences between processors.
    """

    def __init__(self, files: TransformerFiles, prompt: str) -> None:
        self._tokenizer, self._frame = files.tokenizer(prompt)
        self._room = files.most_tokens - len(self._frame)
        g, weights = OnnxGraph(), files.weights()
        width = weights[WORDS].shape[1]
        g.output(
            "vectors", vectors_of(g, files, weights, g.input("ids", INT64, None)), DOUBLE, width
        )
        self.fingerprint = _fingerprint(weights, files.names.layer.format(""), width)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a batch for each core gains more
        # As an export runs it, but without the arena, which would keep a copy of the weights.
        options.enable_cpu_mem_arena = False
        model = g.model().SerializeToString()
        del g, weights
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        by_length: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
        for row, text in enumerate(texts):
            ids = self._tokenizer.encode(text).ids
            count = max(1, -(-len(ids) // self._room))
            for start, stop in pairwise(len(ids) * at // count for at in range(count + 1)):
                framed = [*self._frame[:-1], *ids[start:stop], self._frame[-1]]
                by_length[len(framed)].append((row, framed))
        batches = [
            pieces[first : first + size]
            for length, pieces in sorted(by_length.items(), reverse=True)
            for size in [max(1, _TOKENS_AT_ONCE // length)]
            for first in range(0, len(pieces), size)
        ]
        totals = np.zeros((len(texts), len(self.fingerprint)))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            each = pool.map if len(batches) > 1 else map
            for batch, vectors in zip(batches, each(self._weighted, batches), strict=True):
                np.add.at(totals, [row for row, _ in batch], vectors)
        return totals / np.linalg.norm(totals, axis=1, keepdims=True)

    def _weighted(self, batch: list[tuple[int, list[int]]]) -> np.ndarray:
        ids = np.array([ids for _, ids in batch], np.int64)
        return self._session.run(None, {"ids": ids})[0] * ids.shape[1]


def _fingerprint(weights: dict[str, torch.Tensor], layers: str, width: int) -> np.ndarray:
    digest = hashlib.shake_128()
    for name in sorted(x for x in weights if x == WORDS or x.startswith(layers.rstrip("."))):
        numbers = weights[name].flatten()
        digest.update(numbers[:: 1 + len(numbers) // _SAMPLED].numpy().astype("<f4").tobytes())
    return np.frombuffer(digest.digest(width), np.int8) + 0.5
