"""Pixels to millimetres, where the scale is known."""

from collections.abc import Sequence
from typing import NamedTuple

from models.ct_processing import PixelSize
from models.processing import Region

OVERHANG = 0.1  # of a box's side; a predicted edge can stray just past its region


class CalibratedRegion(NamedTuple):
    region: Region
    pixel_mm: PixelSize  # width, height

    def holds(self, box: Sequence[float]) -> bool:
        x0, y0, x1, y1 = box
        dx, dy, region = OVERHANG * (x1 - x0), OVERHANG * (y1 - y0), self.region
        return region.x0 <= x0 + dx and region.y0 <= y0 + dy and x1 - dx <= region.x1 and y1 - dy <= region.y1


def size_mm(box: Sequence[float], regions: Sequence[CalibratedRegion]) -> tuple[float, float] | None:
    """Width and height by the region that holds the box. None if none does, or if those that do disagree."""
    scales = {tuple(round(mm, 5) for mm in each.pixel_mm) for each in regions if each.holds(box)}
    if len(scales) != 1:
        return None
    ((width_mm, height_mm),), (x0, y0, x1, y1) = scales, box
    return (x1 - x0) * width_mm, (y1 - y0) * height_mm
