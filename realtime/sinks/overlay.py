"""Draws the overlay, for the window, the video and the report alike."""

import textwrap
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region
from realtime.records import TrackedFrame, TrackedNodule
from realtime.sources.protocol import SourceInfo

NODULE_COLOUR, NOTICE_COLOUR = (120, 230, 60), (40, 190, 255)  # BGR
MIN_BOX_SIDE = 20  # a smaller box would hide its nodule
FONT = cv2.FONT_HERSHEY_SIMPLEX


@dataclass(frozen=True)
class Overlay:
    simulated: bool = False
    malignant_class: int | None = None  # set only if the user asked for that estimate
    incomplete: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: SourceInfo, malignant_class: int | None = None) -> Self:
        return cls(source.simulated, malignant_class, source.incomplete)

    def malignancy(self, nodule: TrackedNodule) -> float | None:
        return None if self.malignant_class is None else nodule.class_probabilities[self.malignant_class]

    def draw(self, tracked: TrackedFrame, view: Region | None, size: tuple[int, int]) -> Pixels:
        """The `view` of the frame, fitted into a BGR picture of `size`. With None it stays blank."""
        canvas = np.zeros((size[1], size[0], 3), np.uint8)
        if view is not None:
            scale = min(size[0] / view.size[0], size[1] / view.size[1])
            scale = 1.0 if abs(scale - 1) < 0.01 else scale  # a pixel of padding is not worth a blur
            width, height = (max(1, round(side * scale)) for side in view.size)
            shown = view.crop(tracked.frame.image)
            shown = shown if scale == 1 else np.asarray(cv2.resize(shown, (width, height)))
            shown = shown if shown.ndim == 3 else np.asarray(cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR))
            left = max(0, size[0] - width) // 2  # but flush with the top, so that the skin line stays put
            canvas[:height, left : left + width] = shown[: size[1], : size[0]]
            for nodule in tracked.nodules:
                edges = np.subtract(nodule.box, view[:2] * 2) * scale + (left, 0) * 2
                room = max(0, MIN_BOX_SIDE - (edges[2:] - edges[:2]).min()) / 2
                box = (edges + np.array([-room, -room, room, room])).round().astype(int).tolist()
                cv2.rectangle(canvas, box[:2], box[2:], NODULE_COLOUR, max(2, size[1] // 400))
                _tag(canvas, self._label(nodule), box[0], box[1], NODULE_COLOUR)
        if tracked.scan_area is None:
            absent = "NO SCAN" if tracked.frame.has_signal else "NO SIGNAL"
            _tag(canvas, absent, size[0] // 2 - size[1] // 8, size[1] // 2, NOTICE_COLOUR, enlarge=2)
        if states := ["FROZEN"] * tracked.frozen + ["DOPPLER: the model knows only B-mode"] * tracked.doppler:
            _tag(canvas, "   ".join(states), size[0], size[1], NOTICE_COLOUR)
        if self.incomplete:
            lines = textwrap.wrap(f"INCOMPLETE: {'; '.join(self.incomplete)}", size[0] // max(8, size[1] // 60))
            for number, line in enumerate(lines, 1):
                _tag(canvas, line, 0, number * max(17, size[1] // 30), NOTICE_COLOUR)
        if self.simulated:
            _tag(canvas, "SIMULATED", 0, size[1], NOTICE_COLOUR)
        return canvas

    def draw_scan(self, tracked: TrackedFrame, max_side: int) -> Pixels:
        """The scan area alone, which is all of a screen that may be saved or passed on."""
        width, height = (tracked.scan_area or Region.whole(tracked.frame.image)).size
        scale = min(1, max_side / max(width, height))
        return self.draw(tracked, tracked.scan_area, (max(1, round(width * scale)), max(1, round(height * scale))))

    def _label(self, nodule: TrackedNodule) -> str:
        label, malignancy = f"nodule {nodule.id}  {nodule.score:.2f}", self.malignancy(nodule)
        if nodule.size_mm:
            label += "  {:.1f} x {:.1f} mm".format(*nodule.size_mm)
        return label if malignancy is None else f"{label}  malignancy estimate {malignancy:.2f}"


def _tag(canvas: Pixels, text: str, left: int, bottom: int, colour: tuple[int, int, int], enlarge: int = 1) -> None:
    """Dark text on a coloured plate, moved as needed to stay inside the picture."""
    scale = max(0.45, len(canvas) / 1100) * enlarge
    (width, height), descent = cv2.getTextSize(text, FONT, scale, 1)
    left = max(0, min(left - 1, canvas.shape[1] - width - 8))
    bottom = max(bottom, height + descent + 4)
    cv2.rectangle(canvas, (left, bottom - height - descent - 4), (left + width + 8, bottom), colour, cv2.FILLED)
    cv2.putText(canvas, text, (left + 4, bottom - descent - 2), FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)
