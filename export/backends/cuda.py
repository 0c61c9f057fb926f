"""PyTorch with the project's kernels, under a CUDA graph."""

import shutil
from pathlib import Path

import torch

from export.replay import ReplayingBackend
from models.bundle import Bundle
from models.card import Precision
from models.fused import fuse
from models.weights import load_network


class Runner(ReplayingBackend):
    name = "cuda"

    def __init__(self, bundle: Bundle, precision: Precision) -> None:
        self.precision, self._weights = precision, bundle.weights
        network = fuse(load_network(bundle).cuda(), getattr(torch, precision))
        super().__init__(lambda _: network, bundle.card.architecture.input_size)

    def save(self, folder: Path) -> list[Path]:
        return [Path(shutil.copy(self._weights, folder))]
