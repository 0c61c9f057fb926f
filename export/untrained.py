"""Networks with random weights, for building, checking and timing what nobody has trained yet."""

import logging
from pathlib import Path

import numpy as np
import torch
from torch import nn

from export.cache import cache_folder
from export.packaging import write_bundle
from models.boxes import Pixels
from models.bundle import Bundle, open_bundle
from models.card import ModelCard, Thresholds
from models.errors import UserError
from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.network import PriorDetr
from models.processing import preprocess

log = logging.getLogger(__name__)
OPEN_GAIN = 0.3  # for the norms that start at zero


@torch.no_grad()
def untrained_network(config: PriorDetrConfig, pictures: list[Pixels]) -> PriorDetr:
    """Its answer depends on the picture and on every layer, which a freshly made network's does not."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = PriorDetr(config, classes=2)
        for layer in network.modules():
            if isinstance(layer, nn.Linear) and not layer.weight.any():
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            elif isinstance(layer, nn.LayerNorm | nn.BatchNorm2d) and not layer.weight.any():
                nn.init.constant_(layer.weight, OPEN_GAIN)
        torch.optim.swa_utils.update_bn([torch.tensor(np.stack(pictures))[:, None]], network)
    return network.eval()


def write_untrained_bundle(config: PriorDetrConfig, folder: Path) -> Bundle:
    """Its threshold is 1, so that it never shows a nodule."""
    cases = open_bundle("ultrasound").parity_cases()[::2]
    pictures = [preprocess(picture, config.input_size) for picture, _ in cases]
    card = ModelCard(
        architecture=config,
        classes=["benign", "malignant"],
        thresholds=Thresholds(1.0, 1.0),
        limits=["Its weights are random. It finds nothing."],
    )
    folder.mkdir(parents=True, exist_ok=True)
    return write_bundle(untrained_network(config, pictures), card, folder, calibration=[], parity=pictures)


def paper_size_bundle() -> Bundle:
    """The paper's network at 640 × 640, kept in the cache."""
    folder = cache_folder() / "paper-size"
    try:
        return open_bundle(folder)
    except UserError:
        log.warning("exporting the paper-size network, which takes minutes; it is kept for later runs")
        return write_untrained_bundle(PriorDetrConfig(), folder)
