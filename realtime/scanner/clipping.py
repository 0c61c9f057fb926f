"""Tells tissue that high gain has turned flat white from a white panel, which may hold a patient's name."""

import cv2
import numpy as np

from models.boxes import Pixels
from realtime.scanner.masks import above, dilated, eroded

WHITE, NEARLY_WHITE, INK = 249, 190, 110
MIN_SAMPLES = 50
MIN_SPECKLE_SHARE = 0.6  # of the gaps in the white
MAX_INK_SAMPLES = 20  # the rim of a cyst can be as sharp as a letter
MAX_INK_SHARE = 0.03  # against the speckle
MIN_LAYERING = 1.6  # about 2 in tissue, and 1 in writing
_GAP = (5, 5)
_STROKE = (1, 3)
_LETTER = (7, 7)


def clipped_tissue(grey: Pixels, flat: Pixels) -> Pixels:
    """The white patches whose gaps are speckle, nearly white and in layers. A panel's are upright, dark strokes."""
    white = above(grey, WHITE)
    if cv2.countNonZero(white & flat) < MIN_SAMPLES:
        return np.zeros_like(grey)
    closed = eroded(dilated(white, _GAP), _GAP)
    count, patches = cv2.connectedComponents(closed)

    def samples_of(mask: Pixels) -> np.ndarray:
        return np.bincount(patches[mask > 0].astype(np.intp), minlength=count)

    gaps = closed & ~white
    speckle = samples_of(gaps & above(eroded(grey, _STROKE), NEARLY_WHITE))
    ink = samples_of(gaps & ~above(grey, INK) & above(np.asarray(cv2.blur(white, _LETTER)), 150))
    is_tissue = speckle > np.maximum(MIN_SPECKLE_SHARE * samples_of(gaps), MIN_SAMPLES)
    is_tissue &= ink <= np.minimum(MAX_INK_SHARE * speckle, MAX_INK_SAMPLES)
    # Deep inside a gap along a row, and along a column. The beam resolves depth more finely than width.
    lying, upright = (samples_of(gaps & ~dilated(white, window)) for window in ((1, 3), (3, 1)))
    is_tissue &= lying > MIN_LAYERING * upright
    return dilated(closed * is_tissue[patches], _GAP) & above(grey, INK)
