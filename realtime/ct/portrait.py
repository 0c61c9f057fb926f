"""A nodule's picture for the report."""

import cv2
import numpy as np

from models.boxes import Pixels
from models.ct_processing import to_window
from realtime.ct.nodule import LungNodule
from realtime.ct.scan import Scan
from realtime.ct.volume import Coordinates, Volume
from realtime.sinks.overlay import NODULE_COLOUR

SIDE = 280
MIN_CLOSE_UP_MM = 48
AXIAL, CORONAL = np.array([[1, 0, 0], [0, 1, 0]]), np.array([[1, 0, 0], [0, 0, -1]])  # rightwards, then downwards


def portrait(scan: Scan, nodule: LungNodule) -> bytes:
    """A JPEG of the lungs at its height, and of axial and coronal close-ups."""
    volume, centre_mm = scan.volume, np.array(nodule.centre_mm)
    middle_mm = volume.to_world([*np.reshape(scan.area, (2, 2)).mean(0), volume.to_voxels(centre_mm)[2]])
    middle_mm[2] = centre_mm[2]
    lungs_mm = np.multiply(scan.area.size, volume.pixel_mm).max()
    close_up_mm = max(MIN_CLOSE_UP_MM, 2.2 * nodule.diameter_mm)
    views = [(middle_mm, AXIAL, lungs_mm), (centre_mm, AXIAL, close_up_mm), (centre_mm, CORONAL, close_up_mm)]
    picture = np.hstack([_view(volume, nodule, *view) for view in views])
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _view(volume: Volume, nodule: LungNodule, middle_mm: Coordinates, axes: np.ndarray, width_mm: float) -> Pixels:
    step_mm = width_mm / SIDE
    offsets_mm = (np.indices((SIDE, SIDE)).T - SIDE // 2) * step_mm
    hu = volume.sample(middle_mm + offsets_mm @ axes).round().astype(np.int16)
    picture = np.asarray(cv2.cvtColor(to_window(hu), cv2.COLOR_GRAY2BGR), np.uint8)
    x, y = (axes @ (nodule.centre_mm - middle_mm) / step_mm + SIDE // 2).round().astype(int).tolist()
    cv2.circle(picture, (x, y), round((nodule.diameter_mm / 2 + 3) / step_mm) + 3, NODULE_COLOUR, 1, cv2.LINE_AA)
    picture[:, -2:] = 255
    return picture
