"""A text encoder as an ONNX graph, with its matrix products in 8-bit integers.

Each token's activations have a scale of their own (Yao et al., 2022), and no text is padded. So a
text's vector does not depend on the texts beside it. Stored models rely on these very numbers.
"""

import math

import numpy as np
import torch
from torch import Tensor

from semiprior.features.transformer_files import TransformerFiles
from semiprior.onnx_graph import DOUBLE, FLOAT, Node, OnnxGraph

WORDS = "embeddings.word_embeddings.weight"

_LARGEST, _ZERO = 127, 128
_MOST_SMOOTHING = 30.0
_RELATIVE = "encoder.relative_attention_bias.weight"
_EXACT_DISTANCE, _FARTHEST = 8, 128  # of MPNet's buckets


def vectors_of(
    g: OnnxGraph, files: TransformerFiles, weights: dict[str, Tensor], ids: Node
) -> Node:
    """Unit vectors in float64, from tokens shaped (texts, length), with the special ones."""
    length, names = g("Shape", ids, start=1), files.names
    positions = weights["embeddings.position_embeddings.weight"][files.first_position :]
    positions = positions + weights.get("embeddings.token_type_embeddings.weight", [0])[0]
    words = g("Cast", g("Gather", g.narrow(weights[WORDS].half()), ids), to=FLOAT)

    def normalised(states: Node, name: str) -> Node:
        scales = (g.narrow(weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return g("LayerNormalization", states, *scales, epsilon=files.epsilon)

    def smoothed(states: Node, norm: str, matrix: Tensor) -> Node:
        """SmoothQuant (Xiao et al., 2023), by the norm's gains: weights take in large columns."""
        ratios = weights[f"{norm}.weight"].double().abs() / matrix.double().norm(dim=0)
        ratios = ratios.nan_to_num(1.0).clamp(min=1e-30)
        factors = (ratios / ratios.median()).sqrt().clamp(1 / _MOST_SMOOTHING, _MOST_SMOOTHING)
        return _product(
            g, g("Mul", states, g.narrow(1 / factors.float())), matrix * factors.float()
        )

    def added(states: Node, inputs: Node, name: str) -> Node:
        change = _product(g, inputs, weights[f"{name}.weight"])
        return g("Add", g("Add", change, g.narrow(weights[f"{name}.bias"])), states)

    states = g("Add", words, g("Slice", g.narrow(positions), [0], length))
    states = normalised(states, norm := "embeddings.LayerNorm")
    by_distance = (
        ["", _relative_bias(g, weights[_RELATIVE], length)] if _RELATIVE in weights else []
    )
    for layer in map(names.layer.format, range(files.layers)):
        (*matrices, of_values), biases = (
            [weights[f"{layer}{name}.{part}"] for name in names.query_key_value]
            for part in ("weight", "bias")
        )
        # The values ignore the largest columns, which the queries and keys need.
        both = smoothed(states, norm, torch.cat(matrices))
        parts = (
            *g("Split", both, axis=2, num_outputs=2, outputs=2),
            smoothed(states, norm, of_values),
        )
        given = *parts, g.narrow(torch.cat(biases)), *by_distance
        attended = g("MultiHeadAttention", *given, num_heads=files.heads, domain="com.microsoft")
        states = added(states, attended, layer + names.mixing)
        states = normalised(states, norm := layer + names.first_norm)
        wide = smoothed(states, norm, weights[f"{layer}{names.up}.weight"])
        bias = weights[f"{layer}{names.up}.bias"]
        wide = g("BiasGelu", wide, g.narrow(bias), domain="com.microsoft")
        states = added(states, wide, layer + names.down)
        states = normalised(states, norm := layer + names.second_norm)
    states = g("Cast", states, to=DOUBLE)
    pooled = g("ReduceMean", states, [1], keepdims=0) if files.takes_mean else g.columns(states, 0)
    return g("Div", pooled, g("Sqrt", g("ReduceSumSquare", pooled, [1])))


def _product(g: OnnxGraph, states: Node, matrix: Tensor) -> Node:
    # Processors without VNNI add each two neighbours' products in 16 bits, which must not overflow.
    pairs = (matrix[:, 1:] + matrix[:, :-1]).abs_().amax(1)
    scales = matrix.abs().amax(1).maximum(pairs).clamp(min=1e-30) / _LARGEST
    whole = (matrix / scales.unsqueeze(1)).round_().to(torch.int8).T
    step, zero = g.narrow(np.float32(1 / _LARGEST)), g.narrow(np.uint8(_ZERO))
    sizes = g("Max", g("ReduceMax", states, [-1]), g("Neg", g("ReduceMin", states, [-1])))
    rounded = g("QuantizeLinear", g("Div", states, sizes), step, zero)
    given = rounded, g.narrow(whole), step, g.narrow(scales), zero
    return g("Mul", g("MatMulIntegerToFloat", *given, domain="com.microsoft"), sizes)


def _relative_bias(g: OnnxGraph, by_bucket: Tensor, length: Node) -> Node:
    """What MPNet adds to attention for each two tokens' distance: (1, heads, length, length)."""
    ahead = torch.arange(-_FARTHEST, _FARTHEST + 1)
    growth = (ahead.abs().clamp(min=1) / _EXACT_DISTANCE).log() / math.log(
        _FARTHEST / _EXACT_DISTANCE
    )
    far = (_EXACT_DISTANCE + (growth * _EXACT_DISTANCE).long()).clamp(max=2 * _EXACT_DISTANCE - 1)
    buckets = ahead.abs().where(ahead.abs() < _EXACT_DISTANCE, far) + 2 * _EXACT_DISTANCE * (
        ahead > 0
    )
    places = g("Range", 0, g("Squeeze", length), 1)
    gaps = g("Clip", g("Sub", places, g("Unsqueeze", places, [1])), -_FARTHEST, _FARTHEST)
    table = g.narrow(by_bucket[buckets].T.unsqueeze(0))
    return g("Gather", table, g("Add", gaps, _FARTHEST), axis=2)
