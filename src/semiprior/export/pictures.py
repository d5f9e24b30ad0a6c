"""A pretrained image encoder in the graph, from pixels."""

import contextlib
import io
import logging
import warnings

import numpy as np
import onnx
import torch

from semiprior.errors import SemipriorError, needs_extra
from semiprior.features import backbones
from semiprior.features.embeddings import Pretrained
from semiprior.onnx_graph import DOUBLE, FLOAT, OPSET, UINT8, Node, OnnxGraph

_WHITE = 255


def picture_vectors(g: OnnxGraph, column: str, model: Pretrained) -> Node:
    """From RGB pictures of any one size, which are resized as Pillow does it."""
    with needs_extra("onnx", "Exporting a model of pictures"):
        import onnxscript  # noqa: F401
    encoder = backbones.image_encoder(backbones.pinned(model.name, model.revision), "cpu", False)
    height, width = encoder.size
    pixels = g("Cast", g.input(column, UINT8, None, None, 3), to=FLOAT)
    pixels = g("Transpose", pixels, perm=[0, 3, 1, 2])
    black, white = (g.narrow(np.float32(each)) for each in (0, _WHITE))
    as_pillow: dict = {"mode": "cubic", "cubic_coeff_a": -0.5, "antialias": 1, "exclude_outside": 1}
    for axis, size in [(3, width), (2, height)]:
        shape = g("ScatterElements", g("Shape", pixels), [axis], [size])
        pixels = g(
            "Clip", g("Round", g("Resize", pixels, "", "", shape, **as_pillow)), black, white
        )
    darkest, lightest = encoder.normalised(
        [np.full((height, width, 3), x, np.float32) for x in (0, _WHITE)]
    )
    step, start = ((lightest - darkest) / _WHITE)[:, :1, :1], darkest[:, :1, :1]
    pixels = g("Add", g("Mul", pixels, g.narrow(step)), g.narrow(start))

    def of_picture(g: OnnxGraph, picture: Node) -> Node:
        return g("Squeeze", g.inlined(exported, g("Unsqueeze", picture, [0])), [0])

    exported = _exported(encoder, darkest.unsqueeze(0), model.name)
    size = exported.graph.output[0].type.tensor_type.shape.dim[1].dim_value
    return g("Cast", g.for_each(pixels, of_picture, FLOAT, size), to=DOUBLE)


def _exported(encoder: torch.nn.Module, picture: torch.Tensor, name: str) -> onnx.ModelProto:
    """For one picture at a time, so that no model needs to follow a batch's size."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            program = torch.onnx.export(encoder, (picture,), opset_version=OPSET, dynamo=True)
    except torch.onnx.OnnxExporterError as error:
        raise SemipriorError(
            f"PyTorch cannot export `{name}`. Leave out --with-encoder, and give its vectors."
        ) from error
    assert program is not None
    return program.model_proto
