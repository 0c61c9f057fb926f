"""Pruning. test_train.py slims a trained network."""

import pytest
import torch

from export.quantise import is_rounded
from models.bundle import open_bundle
from models.errors import UserError
from models.prior_detr.network import PriorDetr
from models.weights import load_network
from tests.support import TINY, tiny
from trainer import slim
from trainer.prior_detr.pruning import pruned

PICTURES = torch.randint(256, (24, 1, 96, 96), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def test_channels_that_only_repeat_others_go_at_no_cost():
    torch.manual_seed(0)
    wide = PriorDetr(TINY, 2).eval()
    for stage in wide.backbone.stages:
        stage[0].bn2.weight.fill_(1)
    first = wide.backbone.stages[0][0].conv1.weight
    first[1::2] = 2 * first[::2]
    narrow = pruned(wide, [32, 128, 256, 512], PICTURES)
    assert narrow.backbone.stages[0][0].conv2.in_channels == 32
    unseen = torch.randn(2, 1, 96, 96)

    def error(network):
        own, true = network.backbone(unseen)[0], wide.backbone(unseen)[0]
        return (own - true).norm() / true.norm()

    assert error(narrow) < 0.02 < error(pruned(wide, [16, 128, 256, 512], PICTURES))


def test_a_stage_that_was_rounded_for_int8_stays_so():
    bundle = open_bundle("ultrasound")
    pictures = torch.stack([torch.tensor(picture)[None] for picture, _ in bundle.parity_cases()])
    stages = pruned(load_network(bundle), [24, 64, 64, 64], pictures).backbone.stages
    assert list(map(is_rounded, stages)) == [True, False, False, False]


@pytest.mark.parametrize(
    ("config", "widths", "words"),
    [
        (TINY, [32, 64, 128], "own: 64 128 256 512"),
        (TINY, [0, 64, 128, 256], "from 1"),
        (TINY, [65, 64, 128, 256], "up to"),
        (tiny(sdfpr_width=None), [32, 64, 128, 256], "sdfpr_width"),
        (tiny(backbone="resnet14t"), [32, 64, 128, 256], "basic blocks"),
    ],
)
def test_what_cannot_be_pruned_is_refused(config, widths, words):
    with pytest.raises(UserError, match=words):
        pruned(PriorDetr(config, 2), widths, PICTURES)


@pytest.mark.parametrize(("model", "words"), [("lung-ct", "CT model"), ("ultrasound", "already holds a model")])
def test_the_command_refuses_a_ct_model_and_a_folder_in_use(model, words, bundle_copy):
    with pytest.raises(UserError, match=words):
        slim.main(model=model, data=[], widths=[1, 1, 1, 1], out=bundle_copy)
