import numpy as np
import pytest
import torch
from msgspec.structs import replace

from models.bundle import open_bundle
from models.fused import fuse
from models.msdet.config import MsDetConfig
from models.msdet.erd import ERD
from models.msdet.layers import SPP
from models.msdet.network import MsDet
from models.msdet.pcam import PCAM
from models.weights import load_network

SMALL = MsDetConfig(input_size=64, widths=(8, 8, 16, 16, 32), stage_blocks=(1, 1, 1, 1), candidates=20)


def test_the_paper_size_has_the_papers_finest_output():
    with torch.device("meta"):
        network = MsDet(MsDetConfig(), classes=1)
        raw, priors = network.predict(torch.zeros(1, 1, 640, 640))
    assert raw.shape[1] == len(priors) == 3 * (160**2 + 80**2 + 40**2 + 20**2)
    assert network.heads[0].output.out_channels == 18


@pytest.mark.parametrize("module", ["todb", "erd", "pcam"])
def test_each_module_can_be_switched_off(module):
    whole, without = MsDet(SMALL, 2), MsDet(replace(SMALL, **{module: False}), 2).eval()
    assert [module.upper() in {type(m).__name__ for m in n.modules()} for n in (whole, without)] == [True, False]
    outputs = without(torch.zeros(3, 1, 64, 64, dtype=torch.uint8))
    assert [output.shape for output in outputs] == [(3, 20), (3, 20, 2), (3, 20, 4)]


def test_erd_reaches_one_three_and_five_cells():
    x = torch.rand(1, 4, 13, 13, requires_grad=True)
    ERD(4, torch.nn.Identity).eval()(x)[..., 6, 6].sum().backward()
    assert (x.grad[0, :, 6].abs().sum(0).nonzero().ravel() - 6).tolist() == [-5, -3, -1, 0, 1, 3, 5]


def test_spp_pools_by_five_nine_and_thirteen():
    spp, x = SPP(8, torch.nn.ReLU).eval(), torch.randn(1, 8, 16, 16)
    pools = [torch.nn.functional.max_pool2d(spp.narrow(x), side, 1, side // 2) for side in (1, 5, 9, 13)]
    torch.testing.assert_close(spp(x), spp.merge(torch.cat(pools, 1)))


@torch.no_grad()
def test_pcam_starts_as_the_identity_and_then_follows_its_equations():
    pcam, x = PCAM(16), torch.randn(1, 16, 3, 4)
    assert torch.equal(pcam(x), x)
    pcam.beta.fill_(0.5)
    pcam.gamma.fill_(-2)
    q = x[0].flatten(1)
    u = (torch.einsum("jc,ic->ji", pcam.query(q.T), pcam.key(q.T)) / 2**0.5).softmax(1)
    z = (torch.einsum("jn,in->ji", q, q) / 12).softmax(1)
    expected = q + 0.5 * torch.einsum("ji,ic->cj", u, pcam.value(q.T)) - 2 * z @ q
    torch.testing.assert_close(pcam(x)[0].flatten(1), expected)


def test_anchors_are_fitted_with_the_smallest_on_the_finest_level():
    network, sides = MsDet(SMALL, 1), np.geomspace(4, 60, 12)
    network.fit_anchors(np.random.default_rng(0).permutation(np.repeat(sides, 6).reshape(-1, 2)))
    np.testing.assert_allclose(torch.cat([head.anchors for head in network.heads])[:, 0], sides, rtol=1e-5)


def test_fusing_keeps_the_shipped_networks_function(monkeypatch):
    def convolution_relu(x, weight, bias, *geometry):  # cuDNN's own needs a GPU
        return torch.nn.functional.conv2d(x, weight, bias, *geometry).relu()

    monkeypatch.setattr(torch, "cudnn_convolution_relu", convolution_relu)
    bundle = open_bundle("lung-ct")
    picture, expected = bundle.parity_cases()[0]
    scores, _, boxes = fuse(load_network(bundle), torch.float32)(torch.tensor(picture)[None, None])
    np.testing.assert_allclose(scores[0], expected.scores, atol=1e-4)
    np.testing.assert_allclose(boxes[0, 0], expected.boxes_cxcywh[0], atol=1e-4)
