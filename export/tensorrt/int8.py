"""Q/DQ nodes of the kind that TensorRT takes, from the ranges in a bundle's INT8 graph.

That graph cannot be used as it is. TensorRT needs signed values with no zero point, and its
unsigned activations do the work of ReLUs that have been removed.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from export.tensorrt.editing import constant, insert_before

OPSET = 19  # the first with float16 scales; GridSample is still opset 18's
MIN_SCALE = np.finfo(np.float16).smallest_normal
# After a ReLU, signed values leave seven bits. In these layers that costs 0.016 AP.
SENSITIVE_LAYERS = ("backbone.stem", "backbone.stages.0")


def quantise_convolutions(model: ir.Model, calibrated: ir.Graph) -> None:
    """The linear maps are left alone, since the convolutions hold most of the work."""
    graph = model.graph
    for imports in (graph.opset_imports, *(body.opset_imports for body in model.functions.values())):
        imports[""] = OPSET
    twins = {_module(node): node for node in calibrated if node.op_type == "Conv"}
    for node in list(graph):
        if node.op_type != "Conv" or _module(node) not in twins or str(node.name).startswith(SENSITIVE_LAYERS):
            continue
        features, sources = node.inputs[0], twins[_module(node)].predecessors()[:2]
        if [source.op_type for source in sources] != ["DequantizeLinear"] * 2:
            continue
        step, zero = (_array(value) for value in sources[0].inputs[1:])
        limits = np.iinfo(zero.dtype)
        reach = max(limits.max - int(zero), int(zero) - limits.min) * step
        node.replace_input_with(0, _rounded(graph, features, reach / 127, node))
        steps, scales = (_array(value) for value in sources[1].inputs[:2])
        weight = constant(graph, steps * scales[:, None, None, None])  # as that graph has rounded it
        node.replace_input_with(1, _rounded(graph, weight, scales, node))


def _module(node: ir.Node) -> str:
    """The two graphs are traced apart, so only this much of a node's name is the same in both."""
    return str(node.name).partition("/")[0]


def _rounded(graph: ir.Graph, value: ir.Value | None, scale: NDArray[Any], consumer: ir.Node) -> ir.Value:
    assert value is not None
    scale = np.maximum(scale, MIN_SCALE, dtype=np.float32)
    grid = constant(graph, scale), constant(graph, np.zeros_like(scale, np.int8))
    steps = insert_before(consumer, "QuantizeLinear", value, *grid, dtype=ir.DataType.INT8, axis=0)
    return insert_before(consumer, "DequantizeLinear", steps, *grid, dtype=value.dtype, axis=0)


def _array(value: ir.Value | None) -> NDArray[Any]:
    assert value is not None
    assert value.const_value is not None
    return value.const_value.numpy()
