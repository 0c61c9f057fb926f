import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from export.backends.choice import allowed_choices, load_backend
from export.parity import TOLERANCES, agree
from models.bundle import open_bundle, seal_bundle
from models.errors import UserError
from models.processing import Detections
from realtime import load_detector
from tests.support import PHANTOM, assert_one_line_error, run


@pytest.mark.parametrize(("backend", "precision"), allowed_choices(open_bundle("ultrasound")))
def test_every_backend_finds_the_phantom_nodule(backend, precision):
    detector = load_detector(backend=backend, precision=precision)
    assert (detector.backend.name, detector.backend.precision) == (backend, precision)
    np.testing.assert_allclose(detector(PHANTOM.screen(100)).boxes, PHANTOM.true_boxes(100)[:1], atol=12)


def corrupted(folder, *precisions):
    """A bundle whose graphs load and match their checksums, but put boxes in the wrong place."""
    bundle = open_bundle(folder)
    for precision in precisions:
        model = onnx.load(bundle.graph(precision))
        bias = next(t for t in model.graph.initializer if t.name == "decoder.heads.1.box.2.bias")
        bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) + 0.3, bias.name))
        onnx.save(model, bundle.graph(precision))
    return seal_bundle(folder, bundle.card)


def test_a_wrong_engine_fails_when_named_and_is_passed_over_by_auto(bundle_copy, caplog):
    bundle = corrupted(bundle_copy, "int8", "float32")
    with pytest.raises(UserError, match="openvino in float32 fails its parity check"):
        load_backend(bundle, "openvino")
    assert load_backend(bundle).name == "eager"
    assert "onnxruntime in int8 fails its parity check" in caplog.text


def test_wrong_int8_falls_back_to_float32_on_the_same_backend(bundle_copy):
    backend = load_backend(corrupted(bundle_copy, "int8"), "onnxruntime")
    assert (backend.name, backend.precision) == ("onnxruntime", "float32")


def test_agreement_counts_extra_nodules_but_not_scores_that_straddle_the_threshold():
    def found(*scores):
        boxes = np.array([[0, 0, 9, 9], [20, 20, 40, 40]], np.float32)[: len(scores)]
        return Detections(boxes, np.array(scores), np.ones((len(scores), 1)))

    assert agree(found(0.505), found(0.495), 0.5, TOLERANCES["float32"])
    assert not agree(found(0.9), found(0.9, 0.8), 0.5, TOLERANCES["int8"])
    assert not agree(found(0.9, 0.8), found(0.9, 0.3), 0.5, TOLERANCES["int8"])


def test_a_damaged_cached_engine_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load_detector(backend="openvino")
    (engine,) = tmp_path.rglob("*.engine")
    built_at, size = engine.stat().st_mtime_ns, engine.stat().st_size
    load_detector(backend="openvino")
    assert engine.stat().st_mtime_ns == built_at
    engine.write_bytes(engine.read_bytes()[: size // 2])
    assert load_detector(backend="openvino").backend.precision == "int8"
    assert engine.stat().st_size > size // 2


def test_running_loads_no_pytorch_and_no_telemetry():
    program = """
import os, sys, realtime
for backend in ("openvino", "onnxruntime"):
    next(realtime.track("phantom", realtime.load_detector(backend=backend)))
print([m for m in ("torch", "openvino_telemetry") if sys.modules.get(m)], os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[] 1\n"


def test_build_writes_the_backends_own_format(tmp_path):
    result = run("export.build", "--model", "ultrasound", "--backend", "openvino", "--out", tmp_path)
    assert "passes its parity check" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["int8.bin", "int8.xml"]
    assert_one_line_error(run("export.build", "--model", "ultrasound", "--backend", "abacus"), "choose auto")
