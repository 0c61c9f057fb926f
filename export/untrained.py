"""Networks with random weights, for building, checking and timing what nobody has trained yet."""

import numpy as np
import torch
from torch import nn

from models.boxes import Pixels
from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.network import PriorDetr

OPEN_GAIN = 0.3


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
