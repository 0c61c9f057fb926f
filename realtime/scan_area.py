"""Finds the ultrasound picture inside a scanner's screen.

A screen is flat background with thin text; tissue is lit and textured over a wide area. The
search looks at every few pixels without averaging, so the gaps in text stay flat.
"""

import math

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region, to_grey
from realtime.scan_evidence import is_coloured, is_speckled

SEARCH_SIDE = 320  # samples along the longer side
BLACK_MARGIN = 3  # compression noise on a black background
MAX_NOISE = 8  # grey levels that an analogue grabber adds to a flat background
MAX_BLACK = 20  # grabbers that mistake the video range show black as 16
MIN_TISSUE_SHARE = 0.03  # of the screen
TEXT_LEVEL = 80  # anything this bright outside the tissue may be writing
MIN_KEPT_SHARE = 0.4  # a scan that shrinks further than this has a new layout
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_WIDER_THAN_TEXT = np.ones((7, 7), np.uint8)


def find_scan_area(image: Pixels) -> Region | None:
    """The rectangle around the scan in a grey or BGR picture, or None if it shows no scan."""
    height, width = image.shape[:2]
    step = math.ceil(max(height, width) / SEARCH_SIDE)
    if min(height, width) < step * len(_WIDER_THAN_TEXT):
        return None
    samples = np.asarray(cv2.resize(image, (width // step, height // step), interpolation=cv2.INTER_NEAREST), np.uint8)
    grey = to_grey(samples)
    lit = grey > min(int(grey.min()), MAX_BLACK) + BLACK_MARGIN
    textured = (lit & ~_is_flat(grey)).view(np.uint8)
    tissue = np.asarray(cv2.morphologyEx(textured, cv2.MORPH_OPEN, _WIDER_THAN_TEXT), np.uint8)
    found = _around_main_patches(tissue)
    if found is None or is_coloured(found.crop(samples)) or not is_speckled(found.crop(grey)):
        return None

    rows, columns = grey.shape
    if found.y0 <= 0.03 * rows and found.size[0] >= 0.95 * columns:
        return Region.whole(image)  # already cropped; its black depths belong to the scan
    # Deep tissue is too dim to show texture, but is not as black as the screen below it.
    below = np.s_[found.y1 :, found.x0 : found.x1]
    dim = (lit[below].mean(1) > 0.3) & (grey[below].max(1) < TEXT_LEVEL)
    found = found._replace(y1=found.y1 + int(np.append(dim, False).argmin()))
    return Region(
        *(round(edge * scale) for edge, scale in zip(found, (width / columns, height / rows) * 2, strict=True))
    )


class ScanAreaFollower:
    """Searches every frame, but keeps the area still while shadows come and go at its edges."""

    def __init__(self) -> None:
        self._held: Region | None = None
        self._shape: tuple[int, ...] = ()

    def update(self, image: Pixels) -> Region | None:
        found = find_scan_area(image)
        if found is None:
            return None
        if self._held is not None and image.shape == self._shape and found != self._held:
            both = found.union(self._held)
            if math.prod(found.size) > MIN_KEPT_SHARE * math.prod(both.size) and _is_dark_around(found, both, image):
                found = both
        self._held, self._shape = found, image.shape
        return found


def _is_dark_around(inner: Region, outer: Region, image: Pixels) -> bool:
    """Whether `outer` can be saved without showing any writing that `inner` leaves out."""
    slack = math.ceil(max(image.shape) / SEARCH_SIDE)  # the search is no more exact than this
    margins = (
        outer._replace(x1=max(inner.x0 - slack, 0)),
        outer._replace(y1=max(inner.y0 - slack, 0)),
        outer._replace(x0=inner.x1 + slack),
        outer._replace(y0=inner.y1 + slack),
    )
    return all(margin.crop(image).max(initial=0) < TEXT_LEVEL for margin in margins)


def _is_flat(grey: Pixels) -> np.ndarray:
    """Where brightness varies no more than on the calmest fifth of the screen."""
    contrast = cv2.erode(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _NEIGHBOURS), _NEIGHBOURS)
    ranked = np.sort(contrast[::4, ::4], axis=None, kind="stable")
    return contrast <= min(int(ranked[len(ranked) // 5]), MAX_NOISE) + 1


def _around_main_patches(tissue: Pixels) -> Region | None:
    """Shadows and side-by-side views split tissue into patches; logos and grey bars are smaller."""
    outlines, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    if max(areas, default=0) < MIN_TISSUE_SHARE * tissue.size:
        return None
    main = [outline for outline, area in zip(outlines, areas, strict=True) if area >= 0.15 * max(areas)]
    x, y, width, height = cv2.boundingRect(np.concatenate(main))
    return Region(x, y, x + width, y + height)
