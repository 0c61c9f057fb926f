"""Finds the lungs in a volume, with what grows into them from the chest wall."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from models.boxes import Pixels
from models.errors import UserError
from models.processing import Region
from realtime.ct.parallel import in_parallel
from realtime.ct.parts import Mask, label_parts, label_section
from realtime.ct.volume import Hounsfield, Volume

GRID_MM = 2.0
TISSUE_HU = -400
EMPTY_HU = -985  # the air around the patient, and padding
HEALTHY_LUNG_HU, VESSEL_HU, MIN_VESSEL_SHARE = -900, 60, 0.04
MIN_LUNG_SECTION_MM2 = 3000  # somewhere; a head's sinuses stay under it
MIN_PART_SHARE = 0.05  # of the largest part, of the body or of the lungs
MAX_AIRWAY_MM2, MAX_AIRWAY_OFFSET_MM, MIN_AIRWAY_FULLNESS = 600, 25, 0.35
BALL_RADIUS_MM = 50  # it barely enters the dent of a 60 mm mass, but still follows the heart
MARGIN_MM = 4  # of wall, as in LUNA16's masked slices


class NoLungsError(UserError):
    """The volume is not a chest CT, so it was not examined."""


@dataclass(frozen=True, eq=False)
class Lungs:
    """On a grid of about `GRID_MM`, which spans the same field as a slice."""

    air: Mask  # [slices, rows, columns], without the windpipe
    midline: int  # the column between the lungs
    slice_size: tuple[int, int]  # the volume's width and height
    litres: float
    open_side_mm2: float  # where the field of view cuts them

    @cached_property
    def sections_mm2(self) -> NDArray[np.float64]:
        """[slices, (right lung, left lung)]"""
        sides = np.split(self.air, [self.midline], 2)
        return np.stack([np.count_nonzero(side, (1, 2)) for side in sides], 1) * GRID_MM**2

    @property
    def area(self) -> Region:
        """What holds every slice's mask."""
        x, y, width, height = cv2.boundingRect(self._widened(_distance_mm(~self.air.any(0))))
        return Region(x, y, x + width, y + height)

    def mask(self, index: int) -> Pixels:
        """255 where a slice is to be examined, in its own pixels. A ball rolled around each lung closes its dents."""
        closed = np.zeros_like(self.air[index])
        for side in (np.s_[:, : self.midline], np.s_[:, self.midline :]):
            lung = self.air[index][side]
            x, y, width, height = cv2.boundingRect(lung.view(np.uint8))
            if width:
                box = np.s_[y : y + height, x : x + width]
                closed[side][box] = _closed(lung[box])
        return self._widened(_distance_mm(~closed))

    def _widened(self, distance_mm: NDArray[np.float32]) -> Pixels:
        fine = cv2.resize(distance_mm, self.slice_size)
        return np.asarray(cv2.inRange(fine, 0, MARGIN_MM + GRID_MM / 2))


def find_lungs(volume: Volume) -> Lungs:
    """`volume` must be axial. Raises `NoLungsError` if it shows none."""
    size = volume.hu.shape[2], volume.hu.shape[1]
    grid = [max(1, min(1024, round(side))) for side in np.multiply(size, volume.pixel_mm) / GRID_MM]
    coarse, bodies = (np.empty((len(volume.hu), grid[1], grid[0]), kind) for kind in (np.int16, bool))

    def survey(index: int) -> None:
        coarse[index] = cv2.resize(volume.hu[index], grid, interpolation=cv2.INTER_AREA)
        bodies[index] = _body(coarse[index])

    def mend(section: Mask, hu: Hounsfield, body: Mask) -> int:
        _follow_to_rim(section, hu)
        _remove_airway(section, midline)
        return _open_cells(section, ~body & (hu <= EMPTY_HU))

    in_parallel(survey, range(len(coarse)))
    air = _lung_parts(bodies & (coarse < TISSUE_HU), coarse)
    if not air.any():
        raise NoLungsError("no lungs found, so nothing was examined; give a chest CT in Hounsfield units")
    midline = round(float(np.average(np.arange(grid[0]), weights=np.count_nonzero(bodies, (0, 1)))))
    open_cells = sum(in_parallel(mend, air, coarse, bodies))
    litres = np.count_nonzero(air) * GRID_MM**2 * volume.spacing_mm / 1e6
    return Lungs(air, midline, size, float(litres), open_cells * GRID_MM * volume.spacing_mm)


def _body(hu: Hounsfield) -> Mask:
    """The hull of the patient."""
    tissue = cv2.morphologyEx((hu >= TISSUE_HU).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))  # drops the table
    outlines, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    body = np.zeros(hu.shape, np.uint8)
    if large := [outline for outline, area in zip(outlines, areas, strict=True) if area >= max(areas) * MIN_PART_SHARE]:
        cv2.fillConvexPoly(body, cv2.convexHull(np.concatenate(large)), 1)
    return np.asarray(cv2.erode(body, np.ones((5, 5)))) > 0


def _lung_parts(air: Mask, hu: Hounsfield) -> Mask:
    """The large connected parts of `air` that are lung."""
    labels = label_parts(air)
    sizes = np.bincount(labels, minlength=1)
    is_lung = sizes > MIN_PART_SHARE * sizes.max()
    inner = np.concatenate([_inner(section)[section] for section in air])
    inner_sizes = np.bincount(labels[inner], minlength=len(sizes))
    ends, inner_hu = inner_sizes.cumsum(), hu[air][inner][np.argsort(labels[inner], kind="stable")]  # part by part
    for label in np.flatnonzero(is_lung):
        is_lung[label] = _is_lung(inner_hu[ends[label] - inner_sizes[label] : ends[label]])
    lungs = np.zeros_like(air)
    lungs[air] = is_lung[labels]
    lungs &= max(map(np.count_nonzero, lungs)) * GRID_MM**2 >= MIN_LUNG_SECTION_MM2
    return lungs


def _inner(section: Mask) -> Mask:
    return np.asarray(cv2.erode(section.view(np.uint8), np.ones((3, 3)), borderValue=0)) > 0


def _is_lung(inner_hu: Hounsfield) -> bool:
    """Sinuses and bowel gas are dark and even. Emphysema and a pneumothorax are as dark, but not all over."""
    if not inner_hu.size:
        return False
    median_hu = np.median(inner_hu)
    return bool(median_hu > HEALTHY_LUNG_HU or np.mean(inner_hu > median_hu + VESSEL_HU) > MIN_VESSEL_SHARE)


def _follow_to_rim(section: Mask, hu: Hounsfield) -> None:
    """A round field of view can leave out the chest wall, and the body's hull then cuts through the lungs."""
    lung_like = ((hu > EMPTY_HU) & (hu < TISSUE_HU)).view(np.uint8)
    without_skin = np.asarray(cv2.morphologyEx(lung_like, cv2.MORPH_OPEN, np.ones((3, 3)))) > 0
    count, labels = label_section(without_skin | section)
    section |= (np.bincount(labels[section], minlength=count) > 0).take(labels)


def _open_cells(section: Mask, outside: Mask) -> int:
    """How much lung has no wall between it and what was not scanned."""
    beside = cv2.dilate(outside.view(np.uint8), np.ones((3, 3)), borderValue=1)
    return int(np.count_nonzero(section & (np.asarray(beside) > 0)))


def _remove_airway(section: Mask, midline: int) -> None:
    """Left in, the windpipe would draw the mediastinum into the mask. A sliver of lung is as small, but not round."""
    _, labels, stats, centres = cv2.connectedComponentsWithStats(section.view(np.uint8))
    cells, longer_side = stats[:, cv2.CC_STAT_AREA], stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1)
    airway = (cells * GRID_MM**2 < MAX_AIRWAY_MM2) & (cells > MIN_AIRWAY_FULLNESS * longer_side**2)
    airway &= np.abs(centres[:, 0] - midline) * GRID_MM < MAX_AIRWAY_OFFSET_MM
    section &= ~airway.take(np.asarray(labels, np.int32))


def _closed(lung: Mask) -> Mask:
    room = round(BALL_RADIUS_MM / GRID_MM) + 1
    swollen = _distance_mm(~np.pad(lung, room)) <= BALL_RADIUS_MM
    return (_distance_mm(swollen) > BALL_RADIUS_MM)[room:-room, room:-room] | lung


def _distance_mm(mask: Mask) -> NDArray[np.float32]:
    """To the nearest cell outside `mask`, up to well beyond the ball's radius."""
    cells = np.asarray(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), np.float32)
    return np.minimum(cells, BALL_RADIUS_MM) * GRID_MM
