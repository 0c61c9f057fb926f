"""Finds the slice in a picture that a CT viewer exported."""

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region, to_grey

MIN_PART_SHARE = 0.05  # of the largest part; lines of text are smaller
MIN_SIDE = 16
GRAIN_REACH, MAX_GRAIN_STEP, MIN_GRAIN_SHARE = 3, 40, 0.27  # training slices have 0.35 or more, and text 0.18 or less


def find_slice_area(image: Pixels) -> Region | None:
    """The box around the large parts that are not black, or None if they cannot be a slice."""
    grey = to_grey(image)
    lit = cv2.morphologyEx((cv2.blur(grey, (3, 3)) > 4).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    parts = cv2.connectedComponentsWithStats(lit)[2][1:]
    if not len(parts):
        return None
    x, y, width, height, _ = parts[parts[:, -1] >= MIN_PART_SHARE * parts[:, -1].max()].T
    area = Region(int(x.min()), int(y.min()), int((x + width).max()), int((y + height).max()))
    return area if min(area.size) >= MIN_SIDE and _grain_share(area.crop(grey)) >= MIN_GRAIN_SHARE else None


def _grain_share(grey: Pixels) -> float:
    """Of what is neither black nor white. Tissue changes a little everywhere; a page is flat, or changes a lot."""
    here, nearby = grey[GRAIN_REACH:, GRAIN_REACH:], grey[:-GRAIN_REACH, :-GRAIN_REACH]
    steps = np.asarray(cv2.absdiff(here, nearby))[(here > 0) & (here < 255)]
    return np.count_nonzero((steps > 0) & (steps <= MAX_GRAIN_STEP)) / max(1, steps.size)
