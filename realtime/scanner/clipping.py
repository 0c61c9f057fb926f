"""Tells tissue that high gain has turned flat white from a white panel, which may hold a patient's name."""

import cv2
import numpy as np

from models.boxes import Pixels
from realtime.scanner.masks import NEIGHBOURS, above, dilated, eroded, inside, opened

WHITE, PALEST_INK, NEARLY_WHITE, INK, BLACK = 249, 225, 190, 110, 20
MOSTLY_WHITE = 150  # the mean of a mask
MIN_SAMPLES = 50
MIN_SPECKLE_SHARE = 0.6  # of the gaps in the white
MAX_INK_SAMPLES = 20  # the rim of a cyst can be as sharp as a letter
MAX_INK_SHARE = 0.03  # against the speckle
MIN_LAYERING = 1.6  # about 2 in tissue, and 1 in writing
MIN_STROKE_SAMPLES = 3
MIN_STROKE_SHARE = 0.1  # of the gaps in a word
_GAP = (5, 5)
_ALONG_ROW, _ALONG_COLUMN = (1, 3), (3, 1)
_LETTER = (7, 7)
_MARGIN_ROW, _MARGIN_COLUMN = (1, 21), (21, 1)


class _Patches:
    """The connected parts of a mask."""

    def __init__(self, whole: Pixels) -> None:
        self._whole = whole
        self._count, labels = cv2.connectedComponents(whole)
        self._labels = np.asarray(labels, np.int32)

    def samples_of(self, mask: Pixels) -> np.ndarray:
        return np.bincount(self._labels[mask > 0], minlength=self._count)

    def mask(self, chosen: np.ndarray) -> Pixels:
        return self._whole * chosen[self._labels]


def clipped_tissue(grey: Pixels, flat: Pixels) -> Pixels:
    """The white patches whose gaps are speckle, nearly white and in layers. A panel's are upright, dark strokes."""
    white = above(grey, WHITE)
    if cv2.countNonZero(white & flat) < MIN_SAMPLES:
        return np.zeros_like(grey)
    closed = eroded(dilated(white, _GAP), _GAP)
    patches, gaps = _Patches(closed), closed & ~white
    speckle = patches.samples_of(gaps & above(eroded(grey, _ALONG_ROW), NEARLY_WHITE))
    ink = patches.samples_of(gaps & ~above(grey, INK) & above(np.asarray(cv2.blur(white, _LETTER)), MOSTLY_WHITE))
    is_tissue = speckle > np.maximum(MIN_SPECKLE_SHARE * patches.samples_of(gaps), MIN_SAMPLES)
    is_tissue &= ink <= np.minimum(MAX_INK_SHARE * speckle, MAX_INK_SAMPLES)
    # Deep inside a gap along a row, and along a column. The beam resolves depth more finely than width.
    lying, upright = (patches.samples_of(gaps & ~dilated(white, window)) for window in (_ALONG_ROW, _ALONG_COLUMN))
    is_tissue &= lying > MIN_LAYERING * upright
    is_tissue &= patches.samples_of(_words(grey, white, closed)) == 0
    return dilated(patches.mask(is_tissue), _GAP) & above(grey, INK)


def _words(grey: Pixels, white: Pixels, closed: Pixels) -> Pixels:
    """Sharp marks between blank margins. The speckle of tissue that touches its panel would outvote a short name."""
    blank = white | ~above(grey, BLACK)  # a small label's margin runs on into the background
    islands = _Patches(closed & ~opened(blank, _MARGIN_ROW) & ~opened(blank, _MARGIN_COLUMN))
    gaps = closed & ~white
    strokes = islands.samples_of(gaps & ~above(grey, PALEST_INK) & eroded(dilated(white, _ALONG_ROW), _ALONG_ROW))
    is_sharp = strokes >= np.maximum(MIN_STROKE_SHARE * islands.samples_of(gaps), MIN_STROKE_SAMPLES)
    is_enclosed = islands.samples_of(~inside(closed, NEIGHBOURS)) == 0  # as a probe's mark at the scan's corner is not
    return islands.mask(is_sharp & is_enclosed)
