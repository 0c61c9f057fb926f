"""The backends that need a GPU. `make gpu-check` runs these."""

import functools
import importlib.util
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from export.backends.choice import BACKENDS, load_backend
from export.parity import TOLERANCES, agree
from export.tensorrt import library_name
from models.bundle import seal_bundle
from models.errors import UserError
from realtime import examine_scan, load_detector, track
from realtime.sources.phantom import SCAN_AREA
from tests.kernels.support import needs_gpu
from tests.support import PHANTOM, corrupted

pytestmark = needs_gpu
needs_tensorrt = pytest.mark.skipif(not importlib.util.find_spec(library_name()), reason="TensorRT is not installed")
GPU_BACKENDS = [
    pytest.param(name, marks=[needs_tensorrt] if kind.extra == "tensorrt" else [])
    for name, kind in BACKENDS.items()
    if kind.needs_gpu
]
loaded = functools.cache(lambda backend, precision: load_detector(backend=backend, precision=precision))


def scans(detector):
    return [detector.framing.prepare(PHANTOM.screen(index), SCAN_AREA) for index in range(50, 250, 10)]


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_a_sweep_gives_the_tracks_that_eager_gives(backend):
    actual, expected = (list(track("phantom", loaded(*c))) for c in ((backend, "float16"), ("eager", "float32")))
    same = [(a, e) for a, e in zip(actual, expected, strict=True) if len(a.nodules) == len(e.nodules)]
    assert len(same) >= 298  # a score at the threshold can start or end a track a frame apart
    pairs = [pair for a, e in same for pair in zip(a.nodules, e.nodules, strict=True)]
    assert {(a.id, e.id) for a, e in pairs} == {(1, 1), (2, 2)}
    assert np.percentile([np.abs(np.subtract(a.box, e.box)).max() for a, e in pairs], 95) < 1


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_lanes_running_at_once_never_disturb_each_other(backend):
    detector = loaded(backend, "float16")
    pictures = scans(detector)
    batches = [pictures[start : start + size] for start in range(12) for size in (1, 3, 8)]
    expected = [detector.backend.batch(batch) for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(detector.backend.batch, batches * 20)), expected * 20)


@pytest.mark.parametrize(
    ("backend", "precision"), [("cuda", "float32"), pytest.param("tensorrt", "int8", marks=needs_tensorrt)]
)
def test_the_other_precisions_find_what_eager_finds(backend, precision):
    detectors = loaded(backend, precision), loaded("eager", "float32")
    for index in (80, 100, 220):
        found = (detector(PHANTOM.screen(index), min_score=0) for detector in detectors)
        assert agree(*found, 0.5, TOLERANCES[precision])


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_a_ct_sweep_gives_the_nodules_that_eager_gives(backend):
    actual, expected = (examine_scan("phantom-ct", load_detector("lung-ct", name)) for name in (backend, "eager"))
    for nodule in expected.nodules[:4]:
        twin = min(actual.nodules, key=lambda other: math.dist(other.centre_mm, nodule.centre_mm))
        assert math.dist(twin.centre_mm, nodule.centre_mm) < 1
        assert twin.score == pytest.approx(nodule.score, abs=0.03)
    assert len(expected.nodules) >= 4


def test_corrupted_weights_fail_on_cuda(bundle_copy):
    bundle = corrupted(bundle_copy)
    weights = safetensors.numpy.load_file(bundle.weights)
    weights["decoder.heads.1.box.2.bias"] += 0.3
    safetensors.numpy.save_file(weights, bundle.weights)
    with pytest.raises(UserError, match="cuda in float16 cannot be used: it fails its parity check"):
        load_backend(seal_bundle(bundle.folder, bundle.card), "cuda", "float16")


@needs_tensorrt
def test_auto_passes_over_corrupted_engines_and_says_why(bundle_copy, caplog):
    assert load_backend(corrupted(bundle_copy, "float32")).name == "cuda"
    for name in ("tensorrt", "tensorrt-no-plugins"):
        assert f"{name} in float16 cannot be used: it fails its parity check" in caplog.text
