"""An encoder's matrices as 8-bit integers, in standard ONNX operators.

ONNX Runtime's own quantiser gives a whole batch's activations one scale, so an answer depends on
its batch mates and one outlier blurs them all. Here each position has its own.
"""

from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from regraft.core.types import Array

LEVELS = 127
_ENCODER = "/encoder/"  # In a node's name. A head is small, and is left as it is.


def quantise(model: onnx.ModelProto) -> None:
    """Rewrite the encoder's products with constant matrices, and its vocabulary, in place."""
    graph = model.graph
    matrices = {
        each.name: each
        for each in graph.initializer
        if len(each.dims) == 2 and each.data_type == TensorProto.FLOAT
    }
    for node in graph.node:  # How the exporter spells a weight that layers share.
        if node.op_type == "Identity" and node.input[0] in matrices:
            matrices[node.output[0]] = matrices[node.input[0]]
    writer, ids = _Writer(), {"input_ids"}
    for node in graph.node:
        if node.op_type in ("Reshape", "Transpose", "Cast") and node.input[0] in ids:
            ids.add(node.output[0])
        if node.op_type == "Gather" and node.input[0] in matrices and node.input[1] in ids:
            writer.lookup(node, matrices[node.input[0]])
        elif _is_product(node) and _ENCODER in node.name and node.input[1] in matrices:
            writer.product(node, matrices[node.input[1]])
        else:
            writer.nodes.append(node)
    del graph.node[:]
    graph.node.extend(writer.nodes)
    graph.initializer.extend(writer.constants.values())
    _drop_unused(graph)


def integer_columns(matrix: Array) -> tuple[Array, Array]:
    """The matrix as integers, and each column's scale.

    Without VNNI, x86 adds the products of two neighbouring rows in 16 bits, which saturate. So the
    sum of such neighbours must be in range too: that costs less than a whole bit.
    """
    neighbours = matrix[:-1:2] + matrix[1::2]
    largest = np.maximum(np.abs(matrix).max(0), np.abs(neighbours).max(0, initial=0))
    return _rounded(matrix, largest)


def _rounded(matrix: Array, largest: Array) -> tuple[Array, Array]:
    scales = (np.where(largest > 0, largest, 1) / LEVELS).astype(np.float32)
    return np.rint(matrix / scales).astype(np.int8), scales


def _is_product(node: NodeProto) -> bool:
    """`x @ weight`, or GPT-2's `x @ weight + bias`."""
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    plain = all(value == (name in ("alpha", "beta")) for name, value in settings.items())
    return node.op_type in ("MatMul", "Gemm") and plain


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, TensorProto] = {}
        self._activations: dict[str, tuple[str, str]] = {}

    def lookup(self, node: NodeProto, table: TensorProto) -> None:
        rows = numpy_helper.to_array(table)
        integers, scales = self._pair(table.name, *_rounded(rows, np.abs(rows).max(1)[:, None]))
        found = self._add(
            "Cast", self._add("Gather", integers, node.input[1]), to=TensorProto.FLOAT
        )
        self._add("Mul", found, self._add("Gather", scales, node.input[1]), output=node.output[0])

    def product(self, node: NodeProto, weight: TensorProto) -> None:
        source, _, *bias = node.input
        if source not in self._activations:  # Queries, keys and values share theirs.
            self._activations[source] = self._integer_rows(source)
        rows, row_scales = self._activations[source]
        integers, scales = integer_columns(numpy_helper.to_array(weight))
        columns, column_scales = self._pair(f"{weight.name}.columns", integers, scales / LEVELS)
        sums = self._add("MatMulInteger", rows, columns, self._middle, self._constant(np.int8(0)))
        scaled = self._add("Mul", self._add("Cast", sums, to=TensorProto.FLOAT), column_scales)
        result = self._add("Mul", scaled, row_scales, output=None if bias else node.output[0])
        if bias:
            self._add("Add", result, *bias, output=node.output[0])

    def _integer_rows(self, source: str) -> tuple[str, str]:
        last = self._constant(np.array([-1]))
        highest, lowest = (self._add(each, source, last) for each in ("ReduceMax", "ReduceMin"))
        floor = self._constant(np.float32(1e-20))
        largest = self._add("Max", highest, self._add("Neg", lowest), floor)
        steps = self._add("Mul", largest, self._constant(np.float32(1 / LEVELS)))
        steps = self._add("Reshape", steps, last)
        middles = self._add("Expand", self._middle, self._add("Shape", steps))
        flat = self._add("Flatten", source, axis=-1)
        integers = self._add("QuantizeLinear", flat, steps, middles, axis=0)
        return self._add("Reshape", integers, self._add("Shape", source)), largest

    @property
    def _middle(self) -> str:
        """Activations are unsigned, which x86 multiplies fastest, so this stands for zero."""
        return self._constant(np.uint8(128))

    def _pair(self, name: str, integers: Array, scales: Array) -> tuple[str, str]:
        return self._constant(integers, f"{name}.int8"), self._constant(scales, f"{name}.scales")

    def _constant(self, value: Any, name: str | None = None) -> str:
        name = name or f"int8/{value!r}"
        self.constants[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def _add(self, operator: str, *inputs: str, output: str | None = None, **settings: Any) -> str:
        name = f"int8/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output or name], name, **settings))
        return output or name


def _drop_unused(graph: onnx.GraphProto) -> None:
    used = {each.name for each in graph.output}
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type == "Identity" and node.output[0] not in used:
            del graph.node[index]
        else:
            used |= _reads(node)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]


def _reads(node: NodeProto) -> set[str]:
    """With what its branches read."""
    inner = (_reads(each) for attribute in node.attribute for each in attribute.g.node)
    return set(node.input).union(*inner)
