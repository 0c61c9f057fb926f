"""Finds the lungs in a volume, with what grows into them from the chest wall."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from models.boxes import Pixels
from models.errors import UserError
from models.processing import Region
from realtime.ct.volume import Hounsfield, Volume

Mask = NDArray[np.bool_]

GRID_MM = 2.0
TISSUE_HU = -400
EMPTY_HU = -985  # sinuses and bowel gas lie below this; even emphysema keeps a lung's median above
MIN_LUNG_SECTION_MM2 = 3000  # somewhere; a head's sinuses stay under it
MIN_PART_SHARE = 0.05  # of the largest part, of the body or of the lungs
MAX_AIRWAY_MM2, MAX_AIRWAY_OFFSET_MM = 600, 25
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

    @property
    def sections_mm2(self) -> NDArray[np.float64]:
        """[slices, (right lung, left lung)]"""
        sides = np.split(self.air, [self.midline], 2)
        return np.stack([np.count_nonzero(side, (1, 2)) for side in sides], 1) * GRID_MM**2

    @property
    def cells_at_edge(self) -> int:
        """How much lung reaches the edge of the field of view."""
        return int(np.count_nonzero(self.air) - np.count_nonzero(self.air[:, 1:-1, 1:-1]))

    @property
    def area(self) -> Region:
        """What holds every slice's mask."""
        x, y, width, height = cv2.boundingRect(self._widened(_distance_mm(~self.air.any(0))))
        return Region(x, y, x + width, y + height)

    def mask(self, index: int) -> Pixels:
        """255 where a slice is to be examined, in its own pixels. A ball rolled around each lung closes its dents."""
        closed = np.zeros_like(self.air[index])
        for side in (np.s_[:, : self.midline], np.s_[:, self.midline :]):
            if self.air[index][side].any():
                closed[side] = _closed(self.air[index][side])
        return self._widened(_distance_mm(~closed))

    def _widened(self, distance_mm: NDArray[np.float32]) -> Pixels:
        fine = cv2.resize(distance_mm, self.slice_size)
        return np.asarray(cv2.compare(fine, np.full_like(fine, MARGIN_MM + GRID_MM / 2), cv2.CMP_LE))


def find_lungs(volume: Volume) -> Lungs:
    """`volume` must be axial. Raises `NoLungsError` if it shows none."""
    size = volume.hu.shape[2], volume.hu.shape[1]
    grid = [max(1, min(1024, round(side))) for side in np.multiply(size, volume.pixel_mm) / GRID_MM]
    coarse = np.stack([cv2.resize(hu, grid, interpolation=cv2.INTER_AREA) for hu in volume.hu]).astype(np.int16)
    bodies = np.stack([_body(hu) for hu in coarse])
    air = _lung_parts(bodies & (coarse < TISSUE_HU), coarse)
    if not air.any():
        raise NoLungsError("no lungs found, so nothing was examined; give a chest CT in Hounsfield units")
    midline = round(float(np.average(np.arange(grid[0]), weights=bodies.sum((0, 1)))))
    for section in air:
        _remove_airway(section, midline)
    return Lungs(air, midline, size)


def _body(hu: Hounsfield) -> Mask:
    """The hull of the patient, which also holds a lung that the field of view cuts open."""
    tissue = cv2.morphologyEx((hu >= TISSUE_HU).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))  # drops the table
    outlines, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    body = np.zeros(hu.shape, np.uint8)
    if large := [outline for outline, area in zip(outlines, areas, strict=True) if area >= max(areas) * MIN_PART_SHARE]:
        cv2.fillConvexPoly(body, cv2.convexHull(np.concatenate(large)), 1)
    return np.asarray(cv2.erode(body, np.ones((5, 5)))) > 0


def _lung_parts(air: Mask, hu: Hounsfield) -> Mask:
    """The large connected parts of `air` that have some tissue in them."""
    labels, _ = ndimage.label(air)
    sizes = np.bincount(labels[air], minlength=1)
    boxes, lungs = ndimage.find_objects(labels), np.zeros_like(air)
    for label in np.flatnonzero(sizes > MIN_PART_SHARE * sizes.max()):
        part = labels[box := boxes[label - 1]] == label
        if np.median(hu[box][part]) > EMPTY_HU:
            lungs[box] |= part
    return lungs & (np.count_nonzero(lungs, (1, 2)).max() * GRID_MM**2 >= MIN_LUNG_SECTION_MM2)


def _remove_airway(section: Mask, midline: int) -> None:
    """Left in, the windpipe would draw the mediastinum into the mask."""
    _, labels, stats, centres = cv2.connectedComponentsWithStats(section.view(np.uint8))
    small = stats[:, cv2.CC_STAT_AREA] * GRID_MM**2 < MAX_AIRWAY_MM2
    section &= ~(small & (np.abs(centres[:, 0] - midline) * GRID_MM < MAX_AIRWAY_OFFSET_MM))[np.asarray(labels, int)]


def _closed(lung: Mask) -> Mask:
    room = round(BALL_RADIUS_MM / GRID_MM) + 1
    swollen = _distance_mm(~np.pad(lung, room)) <= BALL_RADIUS_MM
    return (_distance_mm(swollen) > BALL_RADIUS_MM)[room:-room, room:-room] | lung


def _distance_mm(mask: Mask) -> NDArray[np.float32]:
    """To the nearest cell outside `mask`, up to well beyond the ball's radius."""
    cells = np.asarray(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), np.float32)
    return np.minimum(cells, BALL_RADIUS_MM) * GRID_MM
