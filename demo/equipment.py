"""What all visitors share. It is loaded at the start, so that nobody waits for it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from demo import limits
from models.card import Precision
from models.errors import UserError
from realtime.detector import Detector, load_detector
from realtime.sources.choice import open_source
from realtime.sources.phantom import Phantom
from realtime.sources.protocol import CT_MODEL, ULTRASOUND_MODEL, Source
from realtime.storage import distinct_names


@dataclass(frozen=True)
class Equipment:
    detectors: dict[str, Detector]  # by the name that visitors choose
    sweep: Source  # the simulated examples
    chest: Source
    device: Source | None = None
    runs: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(limits.RUNS))
    device_in_use: threading.Lock = field(default_factory=threading.Lock)
    benchmarking: threading.Lock = field(default_factory=threading.Lock)

    def models(self, *, ct: bool) -> list[str]:
        return [name for name, detector in self.detectors.items() if detector.framing.is_ct == ct]


def load_equipment(
    models: Sequence[Path] = (),
    backend: str = "auto",
    precision: Precision | None = None,
    device: str | None = None,
    mode: str | None = None,
) -> Equipment:
    live = _open_device(device, mode)
    offered: list[str | Path] = [ULTRASOUND_MODEL, CT_MODEL, *models]
    # Its parity check runs each detector, which also warms it up.
    detectors = [load_detector(model, backend, precision) for model in offered]
    names = distinct_names(detector.bundle.name for detector in detectors)
    sweep = Phantom()
    sweep.screen(0)  # simulates its tissue
    return Equipment(dict(zip(names, detectors, strict=True)), sweep, open_source("phantom-ct"), live)


def _open_device(device: str | None, mode: str | None) -> Source | None:
    if device is None:
        if mode:
            raise UserError("--mode is for a capture device; add --device, or leave it out")
        return None
    source = open_source(device, mode=mode)
    if not source.info.live:
        raise UserError("--device is not a live source; give a capture device or a stream's URL")
    return source
