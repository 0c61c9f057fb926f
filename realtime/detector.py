"""A model and a backend, joined into something that finds nodules in a picture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from export.backends.choice import BackendUnavailableError, load_backend
from export.backends.protocol import Backend
from models.boxes import Pixels
from models.bundle import Bundle, open_bundle
from models.card import Precision
from models.errors import UserError
from models.processing import Detections, NetworkOutput, Region, postprocess, preprocess
from realtime.scan_area import find_scan_area


class NoScanError(UserError):
    """The picture shows no ultrasound scan, so it was not examined."""


@dataclass(frozen=True)
class Detector:
    """Safe to share between threads."""

    bundle: Bundle
    backend: Backend

    def __call__(self, image: Pixels, *, area: Region | None = None, min_score: float | None = None) -> Detections:
        """The nodules in a scanner's screen or a cropped scan, grey [H, W] or BGR [H, W, 3].

        `area` replaces the search for the scan area, and `min_score` the model card's threshold.
        """
        if (
            not isinstance(image, np.ndarray)
            or image.dtype != np.uint8
            or image.ndim < 2
            or image.shape[2:] not in ((), (3,))
        ):
            raise UserError("the picture must be a uint8 array, grey [H, W] or BGR [H, W, 3]")
        area = Region(*area) if area else find_scan_area(image)
        if area is None:
            raise NoScanError("the picture shows no ultrasound scan; if it does, say where with area=")
        if not (0 <= area.x0 < area.x1 <= image.shape[1] and 0 <= area.y0 < area.y1 <= image.shape[0]):
            raise UserError(f"{area} is not inside the picture; give x0, y0, x1, y1 in its pixels")
        threshold = self.bundle.card.thresholds.show if min_score is None else min_score
        return self.interpret(self.backend(self.prepare(image, area)), area, threshold)

    def prepare(self, image: Pixels, area: Region) -> Pixels:
        return preprocess(area.crop(image), self.bundle.card.architecture.input_size)

    def interpret(self, output: NetworkOutput, area: Region, min_score: float = 0.0) -> Detections:
        if not output.is_finite():
            raise BackendUnavailableError(
                f"{self.backend.name} gave scores or boxes that are not finite; try another --backend"
            )
        return postprocess(output, area, min_score)


def load_detector(
    model: str | Path = "ultrasound", backend: str = "auto", precision: Precision | None = None
) -> Detector:
    """Load a shipped model by name, or a bundle's folder, on a backend that passes its parity check."""
    bundle = open_bundle(model)
    return Detector(bundle, load_backend(bundle, backend, precision))
