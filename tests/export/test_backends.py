import shutil
import subprocess
import sys

import numpy as np
import pytest

from export.backends.choice import BACKENDS, allowed_choices, load_backend
from export.backends.protocol import Backend
from export.parity import TOLERANCES, ParityError, agree, require_parity
from models.bundle import open_bundle
from models.errors import UserError
from models.processing import Detections
from realtime import load_detector
from tests.support import PHANTOM, assert_one_line_error, corrupted, run

CPU_CHOICES = [c for c in allowed_choices(open_bundle("ultrasound")) if not BACKENDS[c.backend].needs_gpu]


@pytest.mark.parametrize(("backend", "precision"), CPU_CHOICES)
def test_every_backend_finds_the_phantom_nodule(backend, precision):
    detector = load_detector(backend=backend, precision=precision)
    assert (detector.backend.name, detector.backend.precision) == (backend, precision)
    np.testing.assert_allclose(detector(PHANTOM.screen(100)).boxes, PHANTOM.true_boxes(100)[:1], atol=12)


def test_a_wrong_engine_fails_when_named_and_is_passed_over_by_auto(bundle_copy, caplog):
    bundle = corrupted(bundle_copy, "int8", "float32")
    with pytest.raises(UserError, match="openvino in float32 cannot be used: it fails its parity check"):
        load_backend(bundle, "openvino")
    assert load_backend(bundle).name == "eager"
    assert "onnxruntime in int8 cannot be used: it fails its parity check" in caplog.text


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


def test_parity_reaches_queries_far_below_the_threshold(detector):
    class WeakQueriesMoved(Backend):
        precision = "float32"

        def __call__(self, picture):
            output = expected[picture.tobytes()]
            return output._replace(boxes_cxcywh=output.boxes_cxcywh + shift * (output.scores[:, None] < 0.1))

    expected = {picture.tobytes(): output for picture, output in detector.bundle.parity_cases()}
    shift = 0.001
    require_parity(WeakQueriesMoved(), detector.bundle)
    shift = 0.03
    with pytest.raises(ParityError, match="raw scores and boxes"):
        require_parity(WeakQueriesMoved(), detector.bundle)


def test_parity_tries_every_place_in_a_batch(detector):
    class LastPlaceWrong(Backend):
        precision, lanes, batch_size = detector.backend.precision, 1, 8
        __call__ = detector.backend.__call__

        def batch(self, pictures):
            return super().batch([*pictures[:-1], pictures[0]])

    with pytest.raises(ParityError, match="test picture 3"):
        require_parity(LastPlaceWrong(), detector.bundle)


@pytest.fixture
def driver_but_no_gpu(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


@pytest.mark.usefixtures("driver_but_no_gpu")
def test_auto_tries_the_gpu_first_and_says_why_it_leaves_it_unused(detector, caplog):
    assert allowed_choices(detector.bundle)[:3] == [(n, "float16") for n in ("tensorrt", "tensorrt-no-plugins", "cuda")]
    assert load_backend(detector.bundle).name == "openvino"
    assert caplog.messages == [
        "no NVIDIA GPU can be used (see nvidia-smi and CUDA_VISIBLE_DEVICES); using openvino in int8"
    ]


@pytest.mark.parametrize("backend", ["tensorrt", "cuda"])
def test_a_gpu_backend_is_never_replaced_by_the_cpu(backend, tmp_path):
    result = run("realtime.run", "--source", "phantom", "--backend", backend, "--out", tmp_path)
    assert_one_line_error(result, "error: no NVIDIA GPU")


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
