"""OpenCV's morphology, typed for 8-bit pictures and for masks of 0 and 255. Windows are (rows, columns)."""

import functools

import cv2
import numpy as np

from models.boxes import Pixels

type Window = tuple[int, int]

NEIGHBOURS = (3, 3)


def dilated(picture: Pixels, window: Window = NEIGHBOURS) -> Pixels:
    return np.asarray(cv2.dilate(picture, _kernel(window)))


def eroded(picture: Pixels, window: Window = NEIGHBOURS) -> Pixels:
    return np.asarray(cv2.erode(picture, _kernel(window)))


def opened(picture: Pixels, window: Window = NEIGHBOURS) -> Pixels:
    """Without whatever is too small to hold the window."""
    return np.asarray(cv2.morphologyEx(picture, cv2.MORPH_OPEN, _kernel(window)))


def inside(mask: Pixels, window: Window) -> Pixels:
    """Eroded, at the picture's border too."""
    return np.asarray(cv2.erode(mask, _kernel(window), borderValue=0))


def contrast(grey: Pixels) -> Pixels:
    """The range of grey levels among each pixel's neighbours."""
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _kernel(NEIGHBOURS)))


def above(grey: Pixels, level: int) -> Pixels:
    return np.asarray(cv2.threshold(grey, level, 255, cv2.THRESH_BINARY)[1])


@functools.lru_cache(maxsize=32)
def _kernel(window: Window) -> Pixels:
    return np.ones(window, np.uint8)
