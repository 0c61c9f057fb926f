from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from export.backends.eager import run_network
from export.graph import DOMAIN, to_onnx
from models.bundle import open_bundle
from models.prior_detr.network import PriorDetr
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


def test_a_paper_shaped_network_exports_to_the_same_function():
    torch.manual_seed(0)
    config = tiny(query_source="anchors", levels=4, first_encoded_level=0, sdfpr_stages=(2, 3, 4), sdfpr_width=None)
    network = PriorDetr(config, classes=2).eval()
    for parameter in network.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)  # no branch may hide behind a zero
    picture = np.random.default_rng(0).integers(256, size=(96, 96), dtype=np.uint8)
    graph = to_onnx(network).SerializeToString()
    outputs = onnxruntime.InferenceSession(graph).run(None, {"pictures": picture[None, None]})
    for actual, expected in zip(outputs, run_network(network, picture), strict=True):
        np.testing.assert_allclose(actual[0], expected, atol=1e-3)
    assert str(ROOT).encode() not in graph
