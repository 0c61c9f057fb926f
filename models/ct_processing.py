"""What a CT slice goes through before `models.processing`: the window, and the scale of 1 mm a pixel."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.boxes import Pixels
from models.processing import Region, resample

BLACK_HU, WHITE_HU = -1000, 400
HU_PER_LEVEL = (WHITE_HU - BLACK_HU) / 255
MIN_PIXEL_MM, MAX_PIXEL_MM = 0.05, 5
PixelSize = tuple[float, float]  # width and height in millimetres


def to_window(hu: NDArray[np.int16]) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(np.maximum(hu, BLACK_HU), None, 1 / HU_PER_LEVEL, -BLACK_HU / HU_PER_LEVEL))


def from_window(picture: Pixels) -> NDArray[np.int16]:
    return (picture * HU_PER_LEVEL + BLACK_HU).round().astype(np.int16)


def millimetre_view(area: Region, pixel_mm: PixelSize, size: int) -> Region:
    """The square of `size` millimetres that is centred on `area`, or a larger one if that cannot hold it."""
    side_mm = max(size, *np.multiply(area.size, pixel_mm))
    width, height = (round(side_mm / step_mm) for step_mm in pixel_mm)
    x0, y0 = area.x0 - (width - area.size[0]) // 2, area.y0 - (height - area.size[1]) // 2
    return Region(x0, y0, x0 + width, y0 + height)


def at_one_millimetre(picture: Pixels, pixel_mm: PixelSize) -> Pixels:
    """A whole picture, at the scale and with the filter that its view gets."""
    return resample(picture, *(max(1, round(side)) for side in np.multiply(picture.shape[::-1], pixel_mm)))
