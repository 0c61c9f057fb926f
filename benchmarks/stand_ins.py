"""Backends that stand in for a real one, so that all else can be timed."""

import itertools
import time
from collections.abc import Sequence
from pathlib import Path

from export.backends.protocol import Backend
from models.boxes import Pixels
from models.processing import NetworkOutput
from realtime.detector import Detector
from realtime.sources.phantom import SCAN_AREA, Phantom


def phantom_outputs(detector: Detector) -> list[NetworkOutput]:
    return [detector.backend(detector.framing.prepare(frame.image, SCAN_AREA)) for frame in Phantom().frames()]


class Replayed(Backend):
    """Gives `outputs` over and over, whatever it is shown."""

    name, precision = "replayed", "float32"
    lanes = 1  # so that the outputs keep their order

    def __init__(self, outputs: Sequence[NetworkOutput]) -> None:
        self._outputs = itertools.cycle(outputs)

    def __call__(self, picture: Pixels) -> NetworkOutput:
        return next(self._outputs)

    def save(self, folder: Path) -> list[Path]:
        return []


class Slowed(Backend):
    def __init__(self, backend: Backend, delay_s: float) -> None:
        self.name, self.precision, self.lanes = backend.name, backend.precision, backend.lanes
        self._backend, self._delay_s = backend, delay_s

    def __call__(self, picture: Pixels) -> NetworkOutput:
        time.sleep(self._delay_s)
        return self._backend(picture)

    def save(self, folder: Path) -> list[Path]:
        return self._backend.save(folder)
