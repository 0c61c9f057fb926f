"""Real engines, built by TensorRT-RTX, which needs no GPU for that. ONNX Runtime runs the graphs they come from."""

import dataclasses
from collections import Counter
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest

from export.isolation import IsolatedCallError
from export.parity import MIN_QUERY_SHARE, TOLERANCES, matching_share
from export.tensorrt import RTX
from export.tensorrt.engines import EngineSpec, call_with_library, get_engine
from export.tensorrt.graph import engine_graph
from models.bundle import SHIPPED_FOLDER, open_bundle
from models.processing import NetworkOutput
from tests.export.tensorrt_probe import build_with_a_faulty_plugin, plugin_layers, required_and_written_callbacks
from tests.support import assert_one_line_error, run

PLUGINS = (b"PriorDCN", b"FFTAmplitudePhase", b"FFTInverse")
MODELS = sorted(path.name for path in SHIPPED_FOLDER.iterdir())
BUNDLE = open_bundle("ultrasound")


def batched_outputs(bundle, precision):
    """Each parity case's expected output, with what the engine's graph makes of all the cases at once."""
    pictures, expected = zip(*bundle.parity_cases(), strict=True)
    graph = engine_graph(bundle, precision, len(pictures), plugins=False)
    onnx.checker.check_model(graph, full_check=True)
    outputs = onnxruntime.InferenceSession(graph.SerializeToString()).run(
        None, {"pictures": np.stack(pictures)[:, None]}
    )
    return zip(expected, map(NetworkOutput, *outputs, strict=True), strict=True)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("precision", ["float32", "float16", "int8"])
def test_the_engines_graph_computes_the_network_for_a_batch(model, precision):
    for expected, actual in batched_outputs(open_bundle(model), precision):
        assert matching_share(expected, actual, TOLERANCES[precision]) >= MIN_QUERY_SHARE
        # Signed activations leave seven bits, which moves the CT model's best score by up to 0.016.
        assert actual.scores.max() == pytest.approx(expected.scores.max(), abs=0.025 if precision == "int8" else 0.01)


def test_features_are_float16_and_what_places_or_overflows_is_float32():
    graph = onnx.shape_inference.infer_shapes(engine_graph(BUNDLE, "float16", 1, plugins=False), strict_mode=True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)}
    producers = {output: node for node in graph.node for output in node.output}

    def types_of(*operators):
        return {types[node.output[0]] for node in graph.node if node.op_type in operators}

    assert types_of("Conv") == {onnx.TensorProto.FLOAT16}
    assert types_of("GridSample", "Sqrt", "Sin", "LayerNormalization", "Softmax") == {onnx.TensorProto.FLOAT}
    for grid in (node.input[1] for node in graph.node if node.op_type == "GridSample"):
        while producers[grid].op_type in ("Split", "Reshape", "Transpose"):
            grid = producers[grid].input[0]
        assert producers[grid].op_type == "Add"  # made in float32, and not widened afterwards


def test_int8_is_signed_and_symmetric():
    graph = engine_graph(BUNDLE, "int8", 1, plugins=True).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zero_points = [constants[node.input[2]] for node in graph.node if node.op_type == "QuantizeLinear"]
    assert len(zero_points) == 2 * 16
    assert all(zero.dtype == np.int8 and not zero.any() for zero in zero_points)


def test_both_plugins_are_in_the_network_with_their_shapes_and_types():
    layers = call_with_library(RTX, partial(plugin_layers, EngineSpec(BUNDLE, "float16", 8, plugins=True)))
    assert Counter(name for name, *_ in layers) == {"PriorDCN": 3, "FFTAmplitudePhase": 3, "FFTInverse": 3}
    assert ("PriorDCN", ("HALF", (8, 14, 14, 2, 24))) in layers
    assert ("FFTAmplitudePhase", ("HALF", (8, 7, 4, 96)), ("HALF", (8, 2, 7, 4, 96))) in layers
    assert ("FFTInverse", ("HALF", (8, 7, 7, 96))) in layers


def test_the_plugins_have_the_callbacks_that_only_running_an_engine_reaches():
    required, written = call_with_library(RTX, required_and_written_callbacks)
    assert "enqueue" in required
    assert required <= written


def test_a_plugins_own_error_reaches_the_user():
    spec = EngineSpec(BUNDLE, "float16", 1, plugins=True, architectures=(86,))
    with pytest.raises(IsolatedCallError, match="division by zero"):
        call_with_library(RTX, partial(build_with_a_faulty_plugin, spec))


@pytest.mark.parametrize("model", MODELS)
def test_build_writes_engines_for_sm86_and_says_that_they_are_unchecked(model, tmp_path):
    result = run("export.build", "--model", model, "--backend", "tensorrt", "--out", tmp_path, check=True)
    assert "not run" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"{model}-float16-batch{n}-sm86.engine" for n in (1, 8)]
    has_plugins = {name in path.read_bytes() for path in tmp_path.iterdir() for name in PLUGINS}
    assert has_plugins == {model == "ultrasound"}  # MSDet has only TensorRT's own layers


def test_an_engine_without_plugins_is_cached_and_rebuilt_once_damaged(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    spec = EngineSpec(BUNDLE, "int8", 1, plugins=False, architectures=(86, 89))
    engine = get_engine(spec)
    assert not any(name + b"\0" in engine for name in PLUGINS)
    assert (get_engine(spec), len(caplog.messages)) == (engine, 1)
    (stored,) = tmp_path.rglob("*.engine")
    stored.write_bytes(stored.read_bytes()[:1000])
    monkeypatch.setattr("export.tensorrt.engines.call_with_library", lambda *_: b"rebuilt")  # a build takes 10 s
    assert (get_engine(spec), get_engine(spec), len(caplog.messages)) == (b"rebuilt", b"rebuilt", 2)
    for change in ({"precision": "float16"}, {"batch_size": 8}, {"plugins": True}, {"architectures": (86,)}):
        assert dataclasses.replace(spec, **change).identity() != spec.identity()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--backend", "tensorrt", "--sm", "90"], "86"),
        (["--backend", "openvino", "--no-plugins"], "for --backend tensorrt"),
        (["--backend", "openvino", "--precision", "float16"], "cannot run in float16"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, words):
    assert_one_line_error(run("export.build", "--model", "ultrasound", *flags), words)
