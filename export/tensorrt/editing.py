"""What the passes over a graph share."""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike


def picture_dependent(graph: ir.Graph) -> set[ir.Value]:
    """Every other value is a constant, which TensorRT computes as it builds."""
    values = set(graph.inputs)
    for node in graph:
        if values.intersection(node.inputs):
            values.update(node.outputs)
    return values


def constant(graph: ir.Graph, values: ArrayLike) -> ir.Value:
    tensor = ir.tensor(np.asarray(values), name=f"constant_{len(graph.initializers)}")
    value = ir.val(tensor.name, tensor.dtype, tensor.shape.numpy(), const_value=tensor)
    graph.register_initializer(value)
    return value


def insert_before(
    consumer: ir.Node, op_type: str, *inputs: ir.Value, dtype: ir.DataType | None, **attributes: Any
) -> ir.Value:
    """A new node's one output."""
    node = ir.node(op_type, inputs, attributes)
    consumer.prepend(node)
    assert dtype is not None
    node.outputs[0].dtype = dtype
    return node.outputs[0]


def operands(node: ir.Node) -> list[tuple[int, ir.Value]]:
    """The node's float inputs, with their positions. Resize's scales are a setting, not data."""
    inputs = node.inputs[:1] if node.op_type == "Resize" else node.inputs
    return [(position, value) for position, value in enumerate(inputs) if value and is_float(value)]


def is_float(value: ir.Value) -> bool:
    return value.dtype in (ir.DataType.FLOAT, ir.DataType.FLOAT16)
