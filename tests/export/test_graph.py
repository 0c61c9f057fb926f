from collections import Counter

import numpy as np
import onnx

from export.nodes import DOMAIN
from models.bundle import open_bundle


def test_the_shipped_graph_has_named_nodes_with_bodies_that_tensorrt_can_parse():
    model = onnx.load(open_bundle("ultrasound").graph("float32"))
    onnx.checker.check_model(model, full_check=True)
    named = Counter(node.op_type for node in model.graph.node if node.domain == DOMAIN)
    assert named == {"PriorDCN": 3, "FFTAmplitudePhase": 3, "FFTInverse": 3}
    assert {function.name for function in model.functions} == set(named)
    operators = {node.op_type for graph in (model.graph, *model.functions) for node in graph.node}
    assert not operators & {"DFT", "DeformConv", "Col2Im", "NonMaxSuppression"}
    assert {entry.domain: entry.version for entry in model.opset_import}[""] == 18


def test_int8_keeps_the_frozen_layers_that_were_rounded_for_it():
    bundle = open_bundle("ultrasound")
    stored = {
        tensor.name: onnx.numpy_helper.to_array(tensor)
        for precision in ("float32", "int8")
        for tensor in onnx.load(bundle.graph(precision)).graph.initializer
    }

    def rounding_error_in_steps(layer):
        weight = f"backbone.{layer}.weight"
        steps = stored[f"{weight}.float16"] / stored[f"{weight}_scale"][:, None, None, None]
        return np.abs(steps - stored[f"{weight}_quantized"]).mean()

    assert rounding_error_in_steps("stages.0.0.conv1") < 0.02
    assert rounding_error_in_steps("stages.0.1.conv2") < 0.02
    assert rounding_error_in_steps("stages.1.0.conv1") > 0.2  # it trains, so it leaves the grid
