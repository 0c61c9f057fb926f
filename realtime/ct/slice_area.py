"""Finds the slice in a picture that a CT viewer exported."""

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region, to_grey

MIN_PART_SHARE = 0.05  # of the largest part; lines of text are smaller
MIN_SIDE = 16
MIN_GREY_LEVELS = 32  # with a real share of the pixels each; text and blank screens have few


def find_slice_area(image: Pixels) -> Region | None:
    """The box around the large parts that are not black, or None if they cannot be a slice."""
    grey = to_grey(image)
    lit = cv2.morphologyEx((cv2.blur(grey, (3, 3)) > 4).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    parts = cv2.connectedComponentsWithStats(lit)[2][1:]
    if not len(parts):
        return None
    x, y, width, height, _ = parts[parts[:, -1] >= MIN_PART_SHARE * parts[:, -1].max()].T
    area = Region(int(x.min()), int(y.min()), int((x + width).max()), int((y + height).max()))
    counts = np.bincount(area.crop(grey).ravel(), minlength=256)[1:]
    graded = (counts > counts.sum() / 1000).sum() >= MIN_GREY_LEVELS
    return area if graded and min(area.size) >= MIN_SIDE else None
