"""A scan area that is no rectangle."""

from functools import cached_property
from typing import Self

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region


class OutlinedRegion(Region):
    """The rectangle around a scan, whose `crop` blanks what is not scan: a fan's corners, and any writing there.

    It compares, unpacks and serialises as its rectangle. Copies and pickles keep the outline.
    """

    # 255 on the scan; coarse, and stretched over the rectangle. A rectangle derived from this one has no outline.
    outline: Pixels = np.full((1, 1), 255, np.uint8)

    @classmethod
    def of(cls, rectangle: Region, outline: Pixels) -> Self:
        region = cls(*rectangle)
        region.outline = outline
        return region

    def crop(self, image: Pixels) -> Pixels:
        scan = super().crop(image)
        return np.asarray(cv2.copyTo(scan, self._mask))

    @cached_property
    def _mask(self) -> Pixels:
        # Rows are repeated last, since that is plain copying.
        width, height = self.size
        wide = cv2.resize(self.outline, (width, len(self.outline)), interpolation=cv2.INTER_NEAREST)
        return np.asarray(wide[np.arange(height) * len(wide) // height])
