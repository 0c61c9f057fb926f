"""The paper's layers at full size, with one of each: the repeats take minutes to export, as `make gpu-check` does."""

import numpy as np
import onnxruntime
import pytest

from export.nodes import FFT_AMPLITUDE_PHASE, FFT_INVERSE, PRIOR_DCN
from export.tensorrt.engines import EngineSpec, get_engine
from export.tensorrt.graph import engine_graph
from export.untrained import write_untrained_bundle
from models.prior_detr.config import PriorDetrConfig
from tests.support import ROOT


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    config = PriorDetrConfig(stage_blocks=(1, 1, 1, 1), encoder_layers=1, decoder_layers=1)
    return write_untrained_bundle(config, tmp_path_factory.mktemp("paper"))


def test_they_export_to_the_same_function_for_any_batch(bundle):
    pictures, expected = zip(*bundle.parity_cases(), strict=True)
    graphs = {1: bundle.graph("float32").read_bytes(), 2: engine_graph(bundle, "float32", 2, False).SerializeToString()}
    assert np.abs(expected[0].boxes_cxcywh - expected[1].boxes_cxcywh).max() > 0.01
    for size, graph in graphs.items():
        outputs = onnxruntime.InferenceSession(graph).run(None, {"pictures": np.stack(pictures[:size])[:, None]})
        for actual, *wanted in zip(outputs, *expected[:size], strict=True):
            np.testing.assert_allclose(actual, wanted, atol=2e-3)
    assert str(ROOT).encode() not in graphs[1]


def test_they_build_into_an_engine_with_plugins(bundle):
    engine = get_engine(EngineSpec(bundle, "float16", 1, plugins=True, architectures=(86,)))
    assert all(name.encode() in engine for name in (PRIOR_DCN, FFT_AMPLITUDE_PHASE, FFT_INVERSE))
    assert len(engine) > 0.9 * bundle.weights.stat().st_size
