"""What every format shares: the limits on size, Hounsfield units, and the test of a grid."""

import math

import numpy as np
from numpy.typing import ArrayLike

from models.errors import UserError
from realtime.ct.reading.protocol import MAX_SLICE_SIDE, MAX_SLICES
from realtime.ct.volume import AIR_HU, Coordinates, Hounsfield, Volume

_MAX_HU = 2**15 - 1
_STEP_RANGE_MM = (1e-4, 1e3)
_FURTHEST_ORIGIN_MM = 1e6


def check_size(slices: int, rows: int, columns: int, max_voxels: int) -> None:
    if slices > MAX_SLICES:
        raise UserError(f"the scan has {slices} slices, and the limit is {MAX_SLICES}; export the chest alone")
    if max(rows, columns) > MAX_SLICE_SIDE:
        raise UserError(
            f"the scan's slices are {columns}×{rows}, and the limit is {MAX_SLICE_SIDE} pixels a side; scale them down"
        )
    if slices * rows * columns > max_voxels:
        raise UserError(
            f"the scan has {columns}×{rows}×{slices} voxels, and the limit is {max_voxels:,}; export the chest alone"
        )


def check_shape(name: str, shape: tuple[int, ...], scalar: bool, max_voxels: int) -> None:
    """`shape` is a volume file's columns, rows, slices and any further axes."""
    if not scalar:
        raise UserError(f"{name} has colours or vectors for voxels; give a CT volume in Hounsfield units")
    if len(shape) < 3 or min(shape) < 1:
        raise UserError(f"{name} is not a 3-D volume; give the whole scan")
    if (volumes := math.prod(shape[3:])) > 1:
        raise UserError(f"{name} holds {volumes} volumes (it is {len(shape)}-D); save each as a file of its own")
    check_size(shape[2], shape[1], shape[0], max_voxels)


def to_hounsfield(stored: np.ndarray, slope: float = 1, intercept: float = 0) -> Hounsfield:
    """For a slice at a time, as it works on a wider copy."""
    if stored.dtype in (np.int16, np.uint16) and slope == 1 and intercept % 1 == 0 and abs(intercept) < 2**16:
        return np.add(stored, int(intercept), dtype=np.int32).clip(AIR_HU, _MAX_HU).astype(np.int16)  # as most are
    with np.errstate(all="ignore"):
        hu = stored.astype(np.float32)
        hu *= slope
        hu += intercept
    np.fmax(hu, AIR_HU, out=hu)  # unlike clip, this replaces NaN
    return np.minimum(hu, _MAX_HU, out=hu).round(out=hu).astype(np.int16)


def are_independent(steps_mm: ArrayLike) -> bool:
    """Whether these steps have possible lengths, and lead in clearly different directions."""
    steps_mm = np.asarray(steps_mm, float)
    lengths_mm = np.linalg.norm(steps_mm, axis=1, keepdims=True)
    if not _STEP_RANGE_MM[0] < lengths_mm.min() <= lengths_mm.max() < _STEP_RANGE_MM[1]:
        return False
    return bool(np.linalg.svdvals(steps_mm / lengths_mm).min() > 0.1)


def even_volume(hu: Hounsfield, origin_mm: Coordinates, steps_mm: Coordinates, oriented: bool) -> Volume:
    """`steps_mm` [3, 3] lead to the next column, row and slice."""
    fault = None if oriented else "its header gives no orientation; convert it again from DICOM, or give the DICOM"
    if not (are_independent(steps_mm) and np.abs(origin_mm).max() < _FURTHEST_ORIGIN_MM):
        origin_mm, steps_mm = np.zeros(3), np.eye(3)
        fault = "its header's spacing or orientation is impossible; convert it again from DICOM, or give the DICOM"
    return Volume(hu, origin_mm + np.arange(len(hu))[:, None] * steps_mm[2], steps_mm[:2], fault=fault)
