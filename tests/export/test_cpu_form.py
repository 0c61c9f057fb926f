import numpy as np
import onnx
import pytest
import torch
from torch import nn

from export import graph
from export.backends import openvino
from export.cpu.attention import ProjectThenSample, SampleThenProject
from export.cpu.form import cpu_form
from export.cpu.layers import Convolved, over_pixel_blocks, to_tokens
from export.quantise import quantise
from export.untrained import untrained_network
from models.processing import preprocess
from realtime.sources.phantom import SCAN_AREA
from tests.support import PHANTOM, tiny

VARIANTS = {
    "real-time": ({"heads": 4}, {ProjectThenSample, SampleThenProject}),
    "paper-shaped": (
        {"backbone": "resnet18", "stage_blocks": (1, 1, 1, 1), "query_source": "anchors", "levels": 4, "queries": 60},
        {ProjectThenSample},
    ),
    "ablated": ({"dcn": "dcnv4", "fusion": "frequency-spatial", "interaction": "last"}, None),
    "a level of one pixel": ({"input_size": 64, "levels": 4, "first_encoded_level": 0}, set()),
}


@pytest.mark.parametrize("variant", VARIANTS)
@torch.no_grad()
def test_the_cpu_form_is_the_same_function(variant):
    changes, attentions = VARIANTS[variant]
    config = tiny(**changes)
    pictures = [preprocess(SCAN_AREA.crop(PHANTOM.screen(index)), config.input_size) for index in (0, 80)]
    network = untrained_network(config, pictures)  # its points fall outside the maps too
    rewritten = cpu_form(network)
    if attentions is not None:
        assert set(map(type, rewritten.modules())) & {ProjectThenSample, SampleThenProject} == attentions
    for picture in torch.tensor(np.stack(pictures))[:, None, None]:
        torch.testing.assert_close(rewritten(picture), network(picture), atol=1e-3, rtol=0)


def test_openvino_runs_a_quantised_stem_and_linear_map(tmp_path):
    class Stem(nn.Module):
        def __init__(self):
            super().__init__()
            stem = nn.Sequential(over_pixel_blocks(nn.Conv2d(1, 8, 3, 2, 1)), nn.ReLU())
            self.backbone, self.head = nn.ModuleDict({"stem": stem}), Convolved(nn.Linear(8, 4))

        def forward(self, pictures):
            return self.head(to_tokens(self.backbone["stem"](pictures.float() / 128 - 1)).sin())

    torch.manual_seed(0)
    network, pictures = Stem().eval(), torch.randint(256, (1, 1, 16, 16), dtype=torch.uint8)
    traced = graph._trace(network, (pictures,), input_names=["pictures"])
    onnx.save(quantise(traced, [pictures[0, 0].numpy()]), path := tmp_path / "int8.onnx")
    actual = openvino._compiled(path, "stem")(pictures.numpy())[0]
    np.testing.assert_allclose(actual, network(pictures).detach(), atol=0.03)
