"""The shape in which a picture is displayed, and its scale (PS3.3 C.8.5.5, US Region Calibration)."""

import math
from collections.abc import Iterator
from functools import reduce

from pydicom import uid
from pydicom.dataset import Dataset

from models.processing import Region
from realtime.calibration import CalibratedRegion
from realtime.dicom.dataset import Numbers, number, numbers, sop_class

_TWO_D, _M_MODE, _SPECTRAL = 1, 2, 3  # Region Spatial Format
_TISSUE, _COLOUR_FLOW = 1, 2  # Region Data Type
_CENTIMETRES = 3
_PIXEL_RANGE_MM = (0.002, 2)
_MAX_ASPECT = 4
_CORNERS = ("RegionLocationMinX0", "RegionLocationMinY0", "RegionLocationMaxX1", "RegionLocationMaxY1")


def display_size(dataset: Dataset) -> tuple[int, int]:
    """Width and height with square pixels. One side is stretched, so that no detail is lost."""
    stated = (numbers(dataset.get(keyword), 2) for keyword in ("PixelAspectRatio", "PixelSpacing"))
    ratios = (pair[0] / pair[1] for pair in (_volume_spacing_mm(dataset), *stated) if pair and min(pair) > 0)
    height_per_width = next((ratio for ratio in ratios if 1 / _MAX_ASPECT <= ratio <= _MAX_ASPECT), 1)
    return round(dataset.Columns / min(height_per_width, 1)), round(dataset.Rows * max(height_per_width, 1))


def calibration(dataset: Dataset) -> tuple[CalibratedRegion, ...]:
    """In displayed pixels."""
    width, height = display_size(dataset)
    x, y = width / dataset.Columns, height / dataset.Rows
    return tuple(
        CalibratedRegion(Region(round(x0 * x), round(y0 * y), round(x1 * x), round(y1 * y)), (x_mm / x, y_mm / y))
        for (x0, y0, x1, y1), (x_mm, y_mm) in _stored_calibration(dataset)
        if x0 < x1 and y0 < y1 and all(_PIXEL_RANGE_MM[0] <= mm <= _PIXEL_RANGE_MM[1] for mm in (x_mm, y_mm))
    )


def _stored_calibration(dataset: Dataset) -> Iterator[CalibratedRegion]:
    """Pixel Spacing alone gives no scale: it is no part of an ultrasound image, and converters make it up."""
    columns, rows = dataset.Columns, dataset.Rows
    if spacing_mm := _volume_spacing_mm(dataset):
        yield CalibratedRegion(Region(0, 0, columns, rows), (spacing_mm[1], spacing_mm[0]))
        return
    measurable, excluded = [], []
    for item in dataset.get("SequenceOfUltrasoundRegions") or ():
        if not (corners := numbers([item.get(keyword) for keyword in _CORNERS])):
            continue
        x0, y0, x1, y1 = map(int, corners)
        region = Region(x0, y0, min(x1 + 1, columns), min(y1 + 1, rows))
        # Corners are inclusive, but many scanners write the picture's size. Any more, and it was cropped or scaled.
        fits, layout = min(x0, y0) >= 0 and x1 <= columns and y1 <= rows, item.get("RegionSpatialFormat")
        if layout in (_M_MODE, _SPECTRAL) or (layout == _TWO_D and not fits):
            excluded.append(region)
        elif layout == _TWO_D and item.get("RegionDataType") in (_TISSUE, _COLOUR_FLOW):
            measurable.append((region, (_pixel_mm(item, "X"), _pixel_mm(item, "Y"))))
    yield from (CalibratedRegion(reduce(_outside, excluded, region), pixel_mm) for region, pixel_mm in measurable)


def _pixel_mm(item: Dataset, axis: str) -> float:
    in_centimetres = item.get(f"PhysicalUnits{axis}Direction") == _CENTIMETRES
    return 10 * abs(number(item.get(f"PhysicalDelta{axis}")) or 0) if in_centimetres else 0


def _outside(region: Region, other: Region) -> Region:
    """The largest rectangle of `region` that `other` does not cover; it may be empty."""
    parts = (
        region._replace(x1=min(region.x1, other.x0)),
        region._replace(y1=min(region.y1, other.y0)),
        region._replace(x0=max(region.x0, other.x1)),
        region._replace(y0=max(region.y0, other.y1)),
    )
    return max(parts, key=lambda part: math.prod(max(0, side) for side in part.size))


def _volume_spacing_mm(dataset: Dataset) -> Numbers | None:
    """Between rows, then columns. An Enhanced US Volume has no regions, and must state this instead."""
    if sop_class(dataset) != uid.EnhancedUSVolumeStorage:
        return None
    shared = dataset.get("SharedFunctionalGroupsSequence") or ()
    measures = (item for group in shared for item in group.get("PixelMeasuresSequence") or ())
    return next((numbers(item.get("PixelSpacing"), 2) for item in measures), None)
