from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

from export.nodes import DOMAIN
from export.tensorrt.graph import engine_graph
from export.untrained import write_untrained_bundle
from models.bundle import open_bundle
from tests.support import ROOT, tiny


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_shipped_graphs_have_named_nodes_with_bodies_that_tensorrt_can_parse(precision):
    path = open_bundle("ultrasound").graph(precision)
    model = onnx.load(path)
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

    assert rounding_error_in_steps("stem.0") < 0.02
    assert rounding_error_in_steps("stages.0.1.conv2") < 0.02
    assert rounding_error_in_steps("stages.1.0.conv1") > 0.2  # it trains, so it leaves the grid


def test_a_paper_shaped_network_exports_to_the_same_function_for_any_batch(tmp_path):
    config = tiny(query_source="anchors", levels=4, first_encoded_level=0, sdfpr_stages=(2, 3, 4), sdfpr_width=None)
    bundle = write_untrained_bundle(config, tmp_path)
    pictures, expected = zip(*bundle.parity_cases(), strict=True)
    graphs = {1: bundle.graph("float32").read_bytes(), 2: engine_graph(bundle, "float32", 2, False).SerializeToString()}
    assert np.abs(expected[0].boxes_cxcywh - expected[1].boxes_cxcywh).max() > 0.01
    for size, graph in graphs.items():
        outputs = onnxruntime.InferenceSession(graph).run(None, {"pictures": np.stack(pictures[:size])[:, None]})
        for actual, *wanted in zip(outputs, *expected[:size], strict=True):
            np.testing.assert_allclose(actual, wanted, atol=2e-3)
    assert str(ROOT).encode() not in graphs[1]
