"""Puts a series' slices in order, and says what is wrong with their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from realtime.ct.reading.dicom_header import Slice
from realtime.ct.reading.voxels import are_independent
from realtime.ct.volume import Coordinates

SAME_POSITION_MM = 0.01
_SAME_STEP_MM = 0.002  # a millimetre across 512 pixels
_REFERENCE_PICTURES = 2  # consoles add to a series a derived picture or two of where its slices lie
_AXIAL_STEPS = np.eye(3)[:2]
_REMEDY = "export the original series again from the scanner or archive"


@dataclass(frozen=True, eq=False)
class Stack:
    places: list[list[Slice]]  # at each position in order, the slices that lie there, earliest first
    origins_mm: Coordinates
    steps_mm: Coordinates
    thickness_mm: float | None
    fault: str | None

    @property
    def normal(self) -> Coordinates:
        return _normal(self.steps_mm)

    @property
    def resolution_mm(self) -> float:
        """The coarser of thickness and spacing: thin slices far apart miss what lies between them."""
        gaps_mm = np.diff(self.origins_mm @ self.normal)
        return round(max(self.thickness_mm or 0, float(np.median(gaps_mm)) if len(gaps_mm) else 0), 2)


def stack_slices(slices: Sequence[Slice]) -> Stack:
    """Does its best with a faulty series, which may yet turn out to hold no lungs."""
    alike = _most_alike(sorted(slices, key=lambda item: (item.acquired, item.frame)))
    others = set(slices).difference(alike)
    thicknesses_mm = [item.thickness_mm for item in alike if item.thickness_mm]
    thickness_mm = float(np.median(thicknesses_mm)) if thicknesses_mm else None
    fault = None
    if len(others) > _REFERENCE_PICTURES or any(item.original for item in others):
        fault = f"its slices differ in size, pixel spacing or orientation; {_REMEDY}"
    steps_mm = _steps_mm(alike[0])
    if not are_independent(steps_mm):
        pixel_mm = alike[0].pixel_mm
        steps_mm = _AXIAL_STEPS * (pixel_mm[0] if pixel_mm and min(pixel_mm) > 0 else 1)
        fault = f"its slices do not state their orientation and pixel spacing; {_REMEDY}"

    normal = _normal(steps_mm)
    positions = [item.position_mm for item in alike]
    if None in positions:
        origins_mm = np.arange(len(alike))[:, None] * normal * (thickness_mm or 1)
        fault = f"its slices do not state their positions; {_REMEDY}"
        return Stack([[item] for item in alike], origins_mm, steps_mm, thickness_mm, fault)

    depths_mm = np.array(positions) @ normal
    order = np.argsort(depths_mm)
    groups = np.split(order, np.flatnonzero(np.diff(depths_mm[order]) > SAME_POSITION_MM) + 1)
    places = [[alike[index] for index in sorted(group)] for group in groups]
    return Stack(places, np.array([place[0].position_mm for place in places]), steps_mm, thickness_mm, fault)


def _most_alike(slices: list[Slice]) -> list[Slice]:
    """The largest set that shares a size, pixel spacing and orientation."""
    grids = np.array([[*item.shape, *_steps_mm(item).flat] for item in slices])
    distinct, counts = np.unique(grids.round(3), axis=0, return_counts=True)
    matches = np.abs(grids - distinct[counts.argmax()]).max(axis=1) <= _SAME_STEP_MM
    return [item for item, match in zip(slices, matches, strict=True) if match]


def _steps_mm(item: Slice) -> Coordinates:
    """Zeros if the slice does not say."""
    if not (item.orientation and item.pixel_mm and min(item.pixel_mm) > 0):
        return np.zeros((2, 3))
    return np.reshape(item.orientation, (2, 3)) * np.array(item.pixel_mm)[::-1, None]


def _normal(steps_mm: Coordinates) -> Coordinates:
    normal = np.cross(*steps_mm)
    return normal / np.linalg.norm(normal)
