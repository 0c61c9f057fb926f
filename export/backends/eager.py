"""Plain float32 PyTorch, on the GPU if there is one: the reference and the baseline."""

import shutil
from pathlib import Path

import torch

from export.backends.protocol import Backend
from models.boxes import Pixels
from models.bundle import Bundle
from models.card import Precision
from models.networks import Network
from models.processing import NetworkOutput
from models.weights import load_network


@torch.inference_mode()
def run_network(network: Network, picture: Pixels) -> NetworkOutput:
    pictures = torch.tensor(picture, device=next(network.parameters()).device)[None, None]
    return NetworkOutput(*(output[0].cpu().numpy() for output in network(pictures)))


class Runner(Backend):
    name, lanes = "eager", 1

    def __init__(self, bundle: Bundle, precision: Precision) -> None:
        self.precision, self._weights = precision, bundle.weights
        self._network = load_network(bundle).to("cuda" if torch.cuda.is_available() else "cpu")

    def __call__(self, picture: Pixels) -> NetworkOutput:
        return run_network(self._network, picture)

    def save(self, folder: Path) -> list[Path]:
        return [Path(shutil.copy(self._weights, folder))]
