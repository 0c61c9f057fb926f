"""Lowers a graph's features to float16, and leaves in float32 what would go wrong there."""

import onnx_ir as ir

from export.nodes import DOMAIN
from export.tensorrt.editing import constant, insert_before, is_float, operands, picture_dependent

HALF, SINGLE = ir.DataType.FLOAT16, ir.DataType.FLOAT
LEARNED_MAPS = {"Conv", "Gemm", "MatMul"}
# Sums, squares and exponentials that overflow; and GridSample, whose data must be of its grid's type.
ALWAYS_SINGLE = {"BatchNormalization", "LayerNormalization", "ReduceMean", "Softmax", "GridSample", "Sin", "Cos"}
COORDINATE_INPUTS = {"GridSample": 1, "Sin": 0, "Cos": 0}


def lower_to_float16(graph: ir.Graph, plugins: bool) -> None:
    """A plugin takes float16 and computes in float32. A body that stands in for one is float32 throughout."""
    varying, placing = picture_dependent(graph), _placing_nodes(graph)
    casts: dict[tuple[ir.Value, ir.DataType], ir.Value] = {}
    for node in list(graph):
        if node.outputs[0] not in varying or node.op_type == "Cast":
            continue
        is_named = node.domain == DOMAIN
        dtype = SINGLE if node in placing or node.op_type in ALWAYS_SINGLE or (is_named and not plugins) else HALF
        for position, value in operands(node):
            wanted = SINGLE if is_named and value not in varying else dtype
            if value.dtype != wanted:
                if (value, wanted) not in casts:
                    casts[value, wanted] = _cast(graph, value, wanted, node)
                node.replace_input_with(position, casts[value, wanted])
        for output in filter(is_float, node.outputs):
            output.dtype = dtype


def _placing_nodes(graph: ir.Graph) -> set[ir.Node]:
    """All that lies between a learned map and a box, a score or a sampling point."""
    coordinates = [node.inputs[COORDINATE_INPUTS[node.op_type]] for node in graph if node.op_type in COORDINATE_INPUTS]
    needed, nodes = {*graph.outputs, *coordinates}, set()
    for node in reversed(graph):
        if needed.intersection(node.outputs) and node.op_type not in LEARNED_MAPS:
            nodes.add(node)
            needed.update(value for _, value in operands(node))
    return nodes


def _cast(graph: ir.Graph, value: ir.Value, dtype: ir.DataType, consumer: ir.Node) -> ir.Value:
    if value.const_value is not None:
        return constant(graph, value.const_value.numpy().astype(dtype.numpy()))
    return insert_before(consumer, "Cast", value, dtype=dtype, to=dtype)
