"""A model and a backend, joined into something that finds nodules in a picture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from export.backends.choice import BackendUnavailableError, load_backend
from export.backends.protocol import Backend
from models.boxes import Pixels
from models.bundle import Bundle, open_bundle
from models.card import Precision
from models.ct_processing import MAX_PIXEL_MM, MIN_PIXEL_MM
from models.errors import UserError
from models.processing import Detections, NetworkOutput, Region, postprocess
from realtime.framing import Framing


class NoScanError(UserError):
    """The picture shows no scan, so it was not examined."""


@dataclass(frozen=True)
class Detector:
    """Safe to share between threads."""

    bundle: Bundle
    backend: Backend

    @property
    def framing(self) -> Framing:
        return Framing(self.bundle.card.architecture)

    def __call__(
        self, image: Pixels, *, area: Region | None = None, min_score: float | None = None, pixel_mm: float = 1.0
    ) -> Detections:
        """The nodules in a scanner's screen, a cropped scan or a windowed CT slice, grey [H, W] or BGR [H, W, 3].

        `area` replaces the search for the scan area, and `min_score` the model card's threshold.
        `pixel_mm` is a CT slice's scale.
        """
        if (
            not isinstance(image, np.ndarray)
            or image.dtype != np.uint8
            or image.ndim < 2
            or image.shape[2:] not in ((), (3,))
        ):
            raise UserError("the picture must be a uint8 array, grey [H, W] or BGR [H, W, 3]")
        if not isinstance(area, Region):  # one that was found keeps its outline
            area = Region(*area) if area else self.framing.find_area(image)
        if area is None:
            raise NoScanError("the picture shows no scan; if it does, say where with area=")
        if not (0 <= area.x0 < area.x1 <= image.shape[1] and 0 <= area.y0 < area.y1 <= image.shape[0]):
            raise UserError(f"{area} is not inside the picture; give x0, y0, x1, y1 in its pixels")
        if self.framing.is_ct and not MIN_PIXEL_MM <= pixel_mm <= MAX_PIXEL_MM:
            raise UserError(f"pixel_mm must be between {MIN_PIXEL_MM} and {MAX_PIXEL_MM}")
        threshold = self.bundle.card.thresholds.show if min_score is None else min_score
        view = self.framing.view(area, (pixel_mm, pixel_mm))
        return self.interpret(self.backend(self.framing.prepare_view(image, area, view)), view, threshold)

    def require_ct(self) -> None:
        if not self.framing.is_ct:
            raise UserError(f"{self.bundle.name} is an ultrasound model; for a CT scan, use --model lung-ct")

    def refuse_for_ct(self, option: str | None) -> None:
        """`option` is one that was given, and that only ultrasound has."""
        if option and self.framing.is_ct:
            raise UserError(f"{option} is for ultrasound, not CT; leave it out")

    def interpret(self, output: NetworkOutput, view: Region, min_score: float = 0.0) -> Detections:
        if not output.is_finite():
            raise BackendUnavailableError(
                f"{self.backend.name} gave scores or boxes that are not finite; try another --backend"
            )
        return postprocess(output, view, self.bundle.card.architecture.duplicate_iou, min_score)


def load_detector(
    model: str | Path = "ultrasound", backend: str = "auto", precision: Precision | None = None
) -> Detector:
    """Load a shipped model by name, or a bundle's folder, on a backend that passes its parity check."""
    bundle = open_bundle(model)
    return Detector(bundle, load_backend(bundle, backend, precision))
