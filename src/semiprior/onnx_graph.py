"""Writing an ONNX graph as nested calls."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor

from semiprior.errors import SemipriorError

# The name of a value in the graph.
Node = str

DOUBLE, FLOAT = onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT
INT64, STRING = onnx.TensorProto.INT64, onnx.TensorProto.STRING
BOOL, UINT8 = onnx.TensorProto.BOOL, onnx.TensorProto.UINT8

OPSET = 20
_OPSETS = [("", OPSET), ("ai.onnx.ml", 2), ("com.microsoft", 1)]
_info = helper.make_tensor_value_info


class OnnxGraph:
    """A graph under construction. Numbers are float64, as in `predict`, so near ties fall alike."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._parts: dict[str, str] = {}
        self._outputs: dict[str, onnx.ValueInfoProto] = {}
        self._names = (f"semiprior/{number}" for number in count())
        self.metadata: dict[str, str] = {}

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node. Any input that is not a value's name becomes a constant."""
        names = [each if isinstance(each, Node) else self.constant(each) for each in inputs]
        results = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return results[0] if outputs == 1 else results

    def constant(self, value: Any) -> Node:
        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        # Stored as they are, and widened when the graph is loaded.
        name, wide = self.narrow(array), {"float32": DOUBLE, "int32": INT64}.get(array.dtype.name)
        return self("Cast", name, to=wide) if wide else name

    def narrow(self, value: Any) -> Node:
        """A constant that keeps its own type."""
        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name

    def loop(
        self, times: Node, body: Callable[["OnnxGraph", Node], Node], kind: int, *shape: int
    ) -> Node:
        """What `body` gives for each number below `times`, stacked. It may read this graph."""
        inner = OnnxGraph()
        inner._names = self._names
        at, going = next(self._names), next(self._names)
        results = inner("Identity", going), inner("Identity", body(inner, at))
        given = [_info(at, INT64, []), _info(going, BOOL, [])]
        made = [_info(results[0], BOOL, []), _info(results[1], kind, shape)]
        graph = helper.make_graph(inner._nodes, at, given, made, inner._constants)
        return self("Loop", times, "", body=graph)

    def for_each(
        self, rows: Node, body: Callable[["OnnxGraph", Node], Node], kind: int, *shape: int
    ) -> Node:
        """What `body` gives for each row, stacked."""
        times = self("Squeeze", self("Shape", rows, end=1))
        return self.loop(times, lambda g, at: body(g, g("Gather", rows, at)), kind, *shape)

    def inlined(self, other: onnx.ModelProto, given: Node) -> Node:
        """The output of another model, which has one input."""
        graph = onnx.compose.add_prefix_graph(other.graph, f"{next(self._names)}/")
        self._nodes += [helper.make_node("Identity", [given], [graph.input[0].name]), *graph.node]
        self._constants += graph.initializer
        return graph.output[0].name

    def input(self, column: str, kind: int, *shape: int | None, part: str = "") -> Node:
        """A column of the table, or such a `part` of one as its terms."""
        name = f"{column} {part}" if part else column
        if self._parts.setdefault(name, part) != part:
            raise SemipriorError(
                f"the graph would have two inputs called `{name}`. Rename that column, and fit "
                "the model again."
            )
        self._inputs[name] = _info(name, kind, ["rows", *shape])
        return name

    @property
    def inputs(self) -> list[str]:
        return [*self._inputs]

    def inputs_for(self, part: str) -> list[str]:
        return [name for name, own in self._parts.items() if own == part]

    def output(self, name: str, value: Node, kind: int, *shape: int) -> None:
        while name in self._inputs or name in self._outputs:
            name += "_"
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs[name] = _info(name, kind, ["rows", *shape])

    def columns(self, matrix: Node, positions: Any) -> Node:
        return self("Gather", matrix, np.asarray(positions, np.int64), axis=1)

    def model(self) -> onnx.ModelProto:
        ends = (list(self._inputs.values()), list(self._outputs.values()))
        graph = helper.make_graph(self._nodes, "semiprior", *ends, self._constants)
        opsets = [helper.make_opsetid(*each) for each in _OPSETS]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=9, producer_name="semiprior"
        )
        helper.set_model_props(model, self.metadata)
        return model
