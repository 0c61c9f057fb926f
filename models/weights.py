"""A bundle's weights, to and from a PyTorch network."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from models.bundle import Bundle
from models.errors import UserError
from models.networks import Network, build_network


def save_weights(network: nn.Module, path: Path) -> None:
    path.write_bytes(safetensors.torch.save({name: _halved(t) for name, t in network.state_dict().items()}))


def load_network(bundle: Bundle) -> Network:
    """In float32, ready for inference."""
    network = build_network(bundle.card.architecture, len(bundle.card.classes))
    try:
        network.load_state_dict(safetensors.torch.load_file(bundle.weights))
    except RuntimeError as error:
        raise UserError(f"the card in {bundle.folder} does not describe its weights; restore the card") from error
    return network.eval()


def _halved(tensor: Tensor) -> Tensor:
    """Float16, except for counters and for statistics beyond its range."""
    fits = tensor.is_floating_point() and tensor.abs().max() <= torch.finfo(torch.float16).max
    return (tensor.half() if fits else tensor).contiguous()
