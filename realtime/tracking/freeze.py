"""Tells a scanner's new picture from one that it has shown before."""

import math
from functools import cached_property

import cv2
import numpy as np

from models.boxes import Floats, Pixels

FREEZE_S = 0.25  # longer than a scanner at 5 Hz holds a picture
THUMBNAIL_SIDE = 56  # averaging this coarsely removes most of a grabber's noise, and keeps the tissue
CHANGED_LEVELS = 4  # more than a key frame of compressed video moves a thumbnail's pixel
MAX_CHANGED_SHARE = 0.08  # calipers and their captions cover less
MIN_SHIMMER_LEVELS = 0.3
MIN_SHIMMER_SHARE = 0.38  # of a change, that outlasts the averaging; about 0.3 of a grabber's noise does
COARSE_CAP_LEVELS, FINE_CAP_LEVELS = 2, 8


class Picture:
    """A grey picture of a scan area, ready to be compared."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels

    @cached_property
    def thumbnail(self) -> Floats:
        """Without its mean, since an analogue grabber's black level drifts."""
        small = cv2.resize(self.pixels.astype(np.float32), (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        return np.asarray(small - cv2.mean(small)[0], np.float32)


def is_repeat(picture: Pixels, earlier: Pixels) -> bool:
    """Whether two grey pictures of a scan area differ only by noise, compression or a caliper.

    Live tissue under a perfectly still probe can pass too: telling it apart takes several frames (`FreezeWatch`).
    """
    return _is_alike(Picture(picture), Picture(earlier))


class FreezeWatch:
    """Follows a video's pictures. After each `update`, `repeat` and `frozen` describe the latest."""

    def __init__(self) -> None:
        self.repeat = self.frozen = False
        self._seen: tuple[Picture, Picture] | None = None  # the last new picture, and the last of all
        self._new_s = self._shimmer_s = -math.inf
        self._shimmered = False

    def update(self, picture: Picture, time_s: float) -> None:
        original, previous = self._seen or (picture, picture)
        alike = self._seen is not None and _is_alike(picture, original)
        shimmers = alike and _shimmers(picture, previous)
        # Live tissue shimmers again and again. In a freeze, a lone shimmer is a key frame of compressed video.
        key_frame = self.frozen and not self._shimmered and time_s - self._shimmer_s > FREEZE_S
        self.repeat = alike and (key_frame or not shimmers)
        self._shimmered = shimmers
        if shimmers:
            self._shimmer_s = time_s
        if not self.repeat:
            self._new_s = time_s
        self._seen = (original if self.repeat else picture, picture)
        self.frozen = time_s - self._new_s >= FREEZE_S


def _is_alike(picture: Picture, earlier: Picture) -> bool:
    changed = cv2.absdiff(picture.thumbnail, earlier.thumbnail) > CHANGED_LEVELS
    return bool(np.count_nonzero(changed) <= MAX_CHANGED_SHARE * changed.size)


def _shimmers(picture: Picture, previous: Picture) -> bool:
    """Whether there is a change as coarse as speckle, which a grabber's noise is not."""
    coarse = _capped_change(picture.thumbnail, previous.thumbnail, COARSE_CAP_LEVELS)
    fine = _capped_change(picture.pixels, previous.pixels, FINE_CAP_LEVELS)
    return coarse > max(MIN_SHIMMER_LEVELS, MIN_SHIMMER_SHARE * fine)


def _capped_change(first: Floats | Pixels, second: Floats | Pixels, cap_levels: int) -> float:
    """The mean change. The cap makes a bright caliper weigh little."""
    return cv2.mean(cv2.threshold(cv2.absdiff(first, second), cap_levels, cap_levels, cv2.THRESH_TRUNC)[1])[0]
