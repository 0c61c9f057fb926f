"""What the rest of the project needs of a backend."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from models.boxes import Pixels
from models.card import Precision
from models.processing import NetworkOutput

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A small network's layers are too short to share among cores; two pictures at once keep them busy.
CPU_LANES = min(2, CORES)
CODEC_THREADS = max(1, CORES - CPU_LANES)  # more would only fight the network for cores
GPU_BATCH_SIZES = (1, 8)  # for live sources, and for files


class Backend(Protocol):
    name: str
    precision: Precision
    lanes: int  # how many simultaneous calls it takes to keep the hardware busy
    batch_size: int = 1  # how many pictures are best run together

    def __call__(self, picture: Pixels) -> NetworkOutput:
        """Run one preprocessed picture [S, S]. Safe to call from several threads."""

    def batch(self, pictures: Sequence[Pixels]) -> list[NetworkOutput]:
        """Run up to `batch_size` pictures."""
        return [self(picture) for picture in pictures]

    def save(self, folder: Path) -> list[Path]:
        """Write the model in this runtime's own format, for use outside Nodulescope."""
