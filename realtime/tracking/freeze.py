"""Tells a scanner's new picture from one that it has shown before."""

import cv2
import numpy as np

from models.boxes import Floats, Pixels

THUMBNAIL_SIDE = 56  # averaging this coarsely removes most of a grabber's noise, and keeps the tissue
CHANGED_LEVELS = 4  # more than a key frame of compressed video moves a thumbnail's pixel
MAX_CHANGED_SHARE = 0.08  # calipers and their captions cover less


def is_repeat(picture: Pixels, earlier: Pixels) -> bool:
    """Whether two grey pictures of a scan area differ only by noise, compression or a caliper."""
    return _is_alike(thumbnail(picture), thumbnail(earlier))


def thumbnail(picture: Pixels) -> Floats:
    """Without its mean, since an analogue grabber's black level drifts."""
    small = cv2.resize(picture.astype(np.float32), (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    return np.asarray(small - cv2.mean(small)[0], np.float32)


def _is_alike(small: Floats, earlier: Floats) -> bool:
    return bool(np.count_nonzero(cv2.absdiff(small, earlier) > CHANGED_LEVELS) <= MAX_CHANGED_SHARE * small.size)
