"""Recognises colour and power Doppler, on which the model was not trained.

Flow is drawn as solid patches of strong red to yellow, or blue. Calipers and text are thin, noise is
weak, and a tint colours all the tissue alike.
"""

import cv2
import numpy as np

from models.boxes import Pixels

GRID = (80, 64)  # samples across and down: a vessel 2.5% as wide as the scan holds one well inside it
BORDER = 0.04  # of the scan; focus and orientation markers, and colour bars, sit here
MIN_SATURATION, MIN_VALUE = 140, 70  # of 255
MIN_RADIUS_PX, RADIUS_SHARE = 4, 0.006  # of the solid patch; the share is of the scan's width
MAX_CANDIDATES = 100
_HUES = np.arange(256)  # OpenCV's, in steps of 2°
_IS_FLOW_HUE = (_HUES <= 35) | ((_HUES >= 90) & (_HUES <= 135)) | (_HUES >= 160)
_DISC = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3) if abs(x * y) < 4]) / 2


def shows_doppler(scan: Pixels) -> bool:
    """Whether a grey or BGR scan area shows blood flow in colour."""
    if scan.ndim == 2 or min(scan.shape[:2]) < 2 * MIN_RADIUS_PX / (1 - 2 * BORDER):
        return False
    height, width = scan.shape[:2]
    left, top = round(BORDER * width), round(BORDER * height)
    inner = scan[top : height - top, left : width - left]
    samples = _to_hsv(cv2.resize(inner, GRID, interpolation=cv2.INTER_NEAREST))
    if not cv2.hasNonZero(cv2.inRange(samples, (0, MIN_SATURATION, MIN_VALUE), (255, 255, 255))):
        return False
    tint = _tint(samples)
    rows, columns = np.nonzero(_is_flow(samples, tint))
    if not len(rows):
        return False
    centres = np.stack([columns, rows], 1)[:: len(rows) // MAX_CANDIDATES + 1] * np.divide(inner.shape[1::-1], GRID)
    points = (centres[:, None] + (left, top) + _DISC * max(MIN_RADIUS_PX, RADIUS_SHARE * width)).round().astype(int)
    discs = _to_hsv(scan[points[..., 1].clip(0, height - 1), points[..., 0].clip(0, width - 1)])
    return bool(_is_flow(discs, tint).all(1).any())


def _tint(hsv: Pixels) -> tuple[int, int] | None:
    """The tissue's hue and saturation, or None if it is grey."""
    lit = hsv[::4, ::4][hsv[::4, ::4, 2] > MIN_VALUE // 2]
    if np.count_nonzero(lit[:, 1] < 30) >= 0.1 * len(lit):
        return None
    return int(np.median(lit[:, 0])), int(np.median(lit[:, 1]))


def _is_flow(hsv: Pixels, tint: tuple[int, int] | None) -> np.ndarray:
    hue, saturation, value = hsv[..., 0], hsv[..., 1], hsv[..., 2]
    flow = (saturation >= MIN_SATURATION) & (value >= MIN_VALUE) & _IS_FLOW_HUE[hue]
    if tint:
        turn = np.abs(hue.astype(int) - tint[0])
        flow &= (np.minimum(turn, 180 - turn) > 20) | (saturation > tint[1] + 100)
    return np.asarray(flow)


def _to_hsv(bgr: np.ndarray) -> Pixels:
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV))
