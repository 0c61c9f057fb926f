import pytest
import torch
from msgspec.structs import replace

from export.backends.eager import run_network
from models.bundle import open_bundle
from models.prior_detr.msffm import DualBranchFusion
from models.prior_detr.network import PriorDetr
from models.prior_detr.sdfpr import SDFPR
from models.weights import load_network
from tests.support import tiny
from trainer.config import DenoisingConfig, PriorDetrRecipe, load_config
from trainer.dataset import Targets
from trainer.prior_detr.loss import detection_loss

ABLATIONS = [
    {},
    {"sdfpr_stages": ()},
    {"sdfpr_stages": (), "fusion": "none", "interaction": "last"},
    {"dcn": "dcnv4"},
    *({"fusion": fusion} for fusion in ("none", "spatial", "frequency", "spatial-frequency", "frequency-spatial")),
    *({"interaction": interaction} for interaction in ("last", "sequential", "reversed")),
    *({"encoder_layers": e, "decoder_layers": d} for e, d in ((1, 1), (3, 1), (3, 3), (6, 3))),
    {"query_source": "anchors", "levels": 4, "first_encoded_level": 0},
]


@pytest.mark.parametrize("changes", ABLATIONS, ids=str)
def test_gradients_reach_every_parameter_of_every_variant(changes):
    torch.manual_seed(0)
    config = PriorDetrRecipe(model=tiny(**changes), denoising=DenoisingConfig(groups=2))
    network = PriorDetr(config.model, classes=2)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3)
    pictures = torch.randint(256, (2, 1, 96, 96), dtype=torch.uint8)
    targets = Targets(torch.tensor([[[0.4, 0.5, 0.3, 0.2]], [[0.6, 0.3, 0.2, 0.4]]]), torch.tensor([[0], [1]]))
    for _ in range(4):  # gains that start at zero, one behind another, open a step at a time
        optimizer.zero_grad()
        detection_loss(network, pictures, targets, config).backward()
        optimizer.step()
    unreached = [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()]
    if config.model.decoder_layers < config.model.encoder_layers:  # it cannot read every fused memory
        unreached = [name for name in unreached if not name.startswith("interaction.")]
    assert unreached == []


def test_paper_recipe_builds_the_paper_network():
    config = load_config("ultrasound-paper")
    network = PriorDetr(replace(config.model, input_size=160), classes=2).eval()  # test_paper_size.py runs at 640
    with torch.inference_mode():
        scores, classes, boxes = network(torch.zeros(1, 1, 160, 160, dtype=torch.uint8))
    assert config == PriorDetrRecipe()
    assert (scores.shape, classes.shape, boxes.shape) == ((1, 300), (1, 300, 2), (1, 300, 4))
    assert boxes.isfinite().all()
    assert sum(isinstance(module, SDFPR) for module in network.modules()) == 16  # ResNet-50's blocks


def test_all_three_contributions_do_work_in_the_shipped_network():
    bundle = open_bundle("ultrasound")
    network = load_network(bundle)
    blocks = [module for module in network.modules() if isinstance(module, SDFPR)]
    mixers = [module for module in network.modules() if isinstance(module, DualBranchFusion)]
    changes = []
    for block in blocks:
        block.register_forward_hook(lambda _, x, y: changes.append((y - x[0]).norm() / x[0].norm()))
    run_network(network, bundle.parity_cases()[0][0])
    assert bundle.card.architecture == load_config("ultrasound").model
    assert len(network.config.sdfpr_stages) >= 2
    assert min(changes) > 0.05  # SDFPR starts out as the identity, and its offsets at zero
    assert min(block.dcn.offsets.weight.std() for block in blocks) > 0.005
    assert [0.1 < mixer.alpha.item() < 0.9 for mixer in mixers] == [True] * 3
    assert len(network.interaction.compress) >= 1
