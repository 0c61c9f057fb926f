"""Recognises colour and power Doppler, on which the model was not trained."""

import cv2
import numpy as np

from models.boxes import Pixels


def shows_doppler(scan: Pixels) -> bool:
    """Whether a grey or BGR scan area shows blood flow in colour."""
    if scan.ndim == 2:
        return False
    samples = cv2.resize(scan, (128, 128), interpolation=cv2.INTER_NEAREST)
    vivid = (np.ptp(samples, axis=2) > 100).view(np.uint8)
    return bool(cv2.erode(vivid, None, borderValue=0).any())
