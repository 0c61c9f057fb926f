"""Turns a graph for one picture into one for a fixed number.

In the network, the batch is always the outermost factor of a tensor's first dimension.
"""

import onnx_ir as ir

from export.tensorrt.editing import constant, insert_before, operands, picture_dependent

NO_BROADCASTING = {"Concat", "GridSample", "GatherElements"}


def set_batch_size(graph: ir.Graph, size: int) -> None:
    batched = picture_dependent(graph)
    for value in batched:
        assert value.shape is not None
        first, *rest = value.shape.numpy()
        value.shape = ir.Shape([first * size, *rest])
    for node in list(graph):
        if (output := node.outputs[0]) not in batched:
            continue
        assert output.shape is not None
        if node.op_type == "Reshape":
            node.replace_input_with(1, constant(graph, output.shape.numpy()))
        for position, value in operands(node):
            if value not in batched and _is_one_pictures(value, node):
                repeats = constant(graph, [size] + [1] * (output.shape.rank() - 1))
                node.replace_input_with(position, insert_before(node, "Tile", value, repeats, dtype=value.dtype))


def _is_one_pictures(table: ir.Value, node: ir.Node) -> bool:
    """Whether a constant, such as where learned queries first look, must be repeated for each picture."""
    shape, output_shape = table.shape, node.outputs[0].shape
    assert shape is not None
    assert output_shape is not None
    if node.op_type in ("Conv", "Gemm") or shape.rank() != output_shape.rank():
        return False
    return shape[0] != 1 or node.op_type in NO_BROADCASTING
