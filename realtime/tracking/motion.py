"""How far the tissue moved between two pictures."""

import cv2
import numpy as np

from models.boxes import Floats
from models.processing import Region
from realtime.tracking.freeze import THUMBNAIL_SIDE

NO_SHIFT = (0.0, 0.0)
MIN_RESPONSE = 0.3  # of phase correlation; unrelated pictures seldom reach it
_WINDOW = cv2.createHanningWindow((THUMBNAIL_SIDE,) * 2, cv2.CV_32F)


def tissue_shift(earlier: Floats, earlier_view: Region, thumbnail: Floats, view: Region) -> tuple[float, float]:
    """In source pixels, across and down. There is none when the probe has tilted onto other tissue."""
    if earlier_view != view:
        earlier = _reframe(earlier, earlier_view, view)
    (across, down), response = cv2.phaseCorrelate(earlier * _WINDOW, thumbnail * _WINDOW)
    if not response >= MIN_RESPONSE:
        return NO_SHIFT
    width, height = view.size
    return across * width / THUMBNAIL_SIDE, down * height / THUMBNAIL_SIDE


def _reframe(thumbnail: Floats, old: Region, new: Region) -> Floats:
    scale = np.divide(old.size, new.size)
    offset = np.subtract(old[:2], new[:2]) / new.size * THUMBNAIL_SIDE + (scale - 1) / 2
    transform = np.column_stack([np.diag(scale), offset])
    return np.asarray(cv2.warpAffine(thumbnail, transform, thumbnail.shape, borderMode=cv2.BORDER_REPLICATE))
