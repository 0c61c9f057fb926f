import numpy as np
import pytest
import torch

from export.cpu.attention import ProjectThenSample, SampleThenProject
from export.cpu.form import cpu_form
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
