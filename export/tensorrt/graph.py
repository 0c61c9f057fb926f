"""A bundle's graphs → the one that an engine is built from."""

import onnx
import onnx.inliner
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from export.nodes import DOMAIN, VERSION
from export.tensorrt.batching import set_batch_size
from export.tensorrt.editing import constant
from export.tensorrt.float16 import lower_to_float16
from export.tensorrt.int8 import quantise_convolutions
from models.bundle import Bundle
from models.card import Precision


def engine_graph(bundle: Bundle, precision: Precision, batch_size: int, plugins: bool) -> onnx.ModelProto:
    """A strongly typed network takes its precision from the graph alone."""
    model = ir.load(bundle.graph("float32"))
    _widen_stored_weights(model.graph)
    if batch_size > 1:
        set_batch_size(model.graph, batch_size)
    if precision == "int8":
        quantise_convolutions(model, ir.load(bundle.graph("int8")).graph)
    if precision != "float32":
        lower_to_float16(model.graph, plugins)
    if plugins:
        _require_plugins(model)
    NameFixPass()(RemoveUnusedNodesPass()(model).model)
    return onnx.inliner.inline_local_functions(ir.to_proto(model))


def _widen_stored_weights(graph: ir.Graph) -> None:
    """Undo `with_half_size_weights`."""
    for node in list(graph):
        stored = node.inputs[0] if node.op_type == "Cast" else None
        if stored and stored.const_value is not None and stored.dtype == ir.DataType.FLOAT16:
            node.outputs[0].replace_all_uses_with(constant(graph, stored.const_value.numpy().astype("float32")))
            graph.remove(node, safe=True)


def _require_plugins(model: ir.Model) -> None:
    """With no bodies to fall back on, every version of the parser must use the plugins or fail."""
    model.functions.clear()
    for node in model.graph:
        if node.domain == DOMAIN:
            node.attributes.add(ir.AttrString("plugin_namespace", DOMAIN))
            node.attributes.add(ir.AttrString("plugin_version", str(VERSION)))
