import subprocess
import sys

import numpy as np
import pytest
import torch

from export.untrained import untrained_network
from models.fused import fuse
from models.processing import preprocess
from tests.kernels.support import DEVICE
from tests.support import sweep, tiny

SMALL = {"input_size": 64, "query_source": "anchors", "encoder_layers": 1, "decoder_layers": 1}
PAPER_SHAPED = {"backbone": "resnet26", "stage_blocks": (1, 1, 1, 1), "levels": 4, "first_encoded_level": 0}


@pytest.mark.parametrize(
    ("changes", "dtype", "tolerance"),
    [
        ({"query_source": "encoder", "queries": 4, "encoder_layers": 2, "decoder_layers": 2}, torch.float32, 2e-5),
        (PAPER_SHAPED, torch.float16, 2e-3),
        ({"backbone": "seresnet18", "dcn": "dcnv4", "fusion": "frequency-spatial"}, torch.float32, 2e-5),
    ],
    ids=["real-time", "paper-shaped", "other-blocks"],
)
def test_fusing_keeps_the_networks_function(changes, dtype, tolerance):
    scans = [preprocess(screen, 64) for screen in sweep(60)[::4]]
    scans += [255 - scan.T for scan in scans]
    network = untrained_network(tiny(**SMALL | changes), scans).to(DEVICE)
    pictures = torch.tensor(np.stack([scans[0], scans[-1]]), device=DEVICE)[:, None]
    expected = network(pictures)
    actual = fuse(network, dtype)(pictures)
    assert (expected[2][0] - expected[2][1]).abs().max() > 2 * tolerance  # the answer depends on the picture
    assert actual[2].dtype == torch.float32
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0, check_dtype=False)


@pytest.mark.parametrize("architecture", [86, 90])
def test_every_kernel_compiles_as_the_shipped_network_launches_it(architecture, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    subprocess.run([sys.executable, "-m", "tests.kernels.compile_only", str(architecture)], check=True)
    compiled = {path.stem for path in tmp_path.rglob("*.cubin")}
    assert compiled == {
        "_prior_dcn",
        "_transform",
        "_transform_to_polar",
        "_deformable_sampling",
        "_convolve",
        "_layer_norm",
    }
    assert all(f".target sm_{architecture}" in path.read_text() for path in tmp_path.rglob("*.ptx"))
