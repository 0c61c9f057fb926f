"""A CT scan and its masks → labelled slices, prepared as a sweep prepares them."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from models.boxes import Pixels
from models.ct_processing import at_one_millimetre
from models.errors import UserError
from realtime.ct.scan import Scan
from realtime.ct.volume import Coordinates, Volume
from trainer.importers.classes import Classes
from trainer.importers.records import Box, Contents, Picture
from trainer.importers.volume_masks import LabelMap
from trainer.luna16.slices import BLUR_MM

CORE_SHARE = 0.5  # of a nodule's largest section; a smaller one may not look like a nodule
MIN_NODULE_MM, MAX_NODULE_MM = 2, 150  # outside these, it is a slip of the brush, or an organ
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_MISPLACED = "its mask does not lie on it; save the mask with the scan's origin, spacing and orientation"


class _Nodule(NamedTuple):
    name: str
    sections: dict[int, NDArray[np.intp]]  # by slice: [voxels, (column, row)]
    taught: bool = True

    @property
    def middle(self) -> int:
        """Of its largest sections."""
        most = max(map(len, self.sections.values()))
        largest = [index for index, voxels in self.sections.items() if len(voxels) == most]
        return largest[len(largest) // 2]


def labelled_scan(scan: Scan, uid: str, masks: list[LabelMap], classes: Classes, negatives: int) -> Contents:
    """Each nodule's largest section, and `negatives` more slices from all along the lungs."""
    nodules, omissions = [], []
    for nodule in (nodule for mask in masks for nodule in _nodules(scan.volume, mask, classes)):
        if doubt := _doubt(scan, nodule):
            omissions.append(f"label {nodule.name} in slice {nodule.middle} {doubt}, so it counts neither way")
        nodules.append(nodule._replace(taught=not doubt))
    if nodules and len(omissions) == len(nodules):
        raise UserError(f"none of its labels can be taught ({omissions[0]}); check that the mask is this scan's")
    in_lungs = np.flatnonzero(scan.lungs.air.any((1, 2)))
    spread = in_lungs[((np.arange(negatives) + 0.5) * len(in_lungs) / max(1, negatives)).astype(int)]
    wanted = {*spread.tolist(), *(n.middle for n in nodules if n.taught and not classes.is_ignored(n.name))}
    pictures = []
    for index in sorted(wanted):
        pixels = _prepared(scan, index)
        scale = np.divide(pixels.shape[::-1], scan.area.size).tolist()
        boxes = [box.scaled(*scale) for nodule in nodules if (box := _box(scan, nodule, index))]
        pictures.append(Picture(pixels, boxes, index, {"seriesuid": uid, "pixel_mm": 1.0}))
    return Contents(pictures, _prepared(scan, int(in_lungs[len(in_lungs) // 2])), omissions)


def _prepared(scan: Scan, index: int) -> Pixels:
    return at_one_millimetre(scan.area.crop(scan.frame(index).examined), scan.volume.pixel_mm)


def _nodules(volume: Volume, mask: LabelMap, classes: Classes) -> Iterator[_Nodule]:
    """Each connected part of each label."""
    if sorted(mask.values.shape) == sorted(volume.hu.shape):  # then it was made on this grid, and must cover it
        _require_within(volume, _corners_mm(mask, np.zeros(3), np.array(mask.values.shape[::-1]) - 1))
    extents = ndimage.find_objects(mask.values)
    for value, name in mask.names.items():
        if classes.is_background(name):
            continue
        extent = extents[value - 1]
        parts, _ = ndimage.label(mask.values[extent] == value, np.ones((3, 3, 3)))
        for number, box in enumerate(ndimage.find_objects(parts), 1):
            start = np.array([outer.start + inner.start for outer, inner in zip(extent, box, strict=True)])[::-1]
            part = LabelMap(parts[box] == number, mask.affine.copy(), {})
            part.affine[:, 3] = mask.affine @ [*start, 1]
            size_mm = (np.linalg.norm(part.affine[:3, :3], axis=0) * part.values.shape[::-1]).max()
            if size_mm > MAX_NODULE_MM and not classes.is_ignored(name):
                raise UserError(
                    f"label {name} is {size_mm:.0f} mm long; if it is an organ, use --classes {name}=background"
                )
            yield _Nodule(name, _sections(volume, part))


def _sections(volume: Volume, part: LabelMap) -> dict[int, NDArray[np.intp]]:
    """The scan's voxels whose centres lie in `part`, which may be on another grid."""
    size = np.array(part.values.shape[::-1])
    middle_mm = _corners_mm(part, (size - 1) / 2, (size - 1) / 2)[:1]
    _require_within(volume, middle_mm)
    corners = volume.to_voxels(_corners_mm(part, np.full(3, -0.5), size - 0.5))
    first = np.floor(corners.min(0)).clip(0).astype(int)
    last = np.minimum(np.ceil(corners.max(0)).astype(int), np.array(volume.hu.shape[::-1]) - 1)
    in_plane = np.mgrid[first[0] : last[0] + 1, first[1] : last[1] + 1].reshape(2, -1).T
    to_part, sections = np.linalg.inv(part.affine)[:3], {}
    for index in range(first[2], last[2] + 1):
        points_mm = volume.origins_mm[index] + in_plane @ volume.steps_mm
        places = (points_mm @ to_part[:, :3].T + to_part[:, 3])[:, ::-1]
        inside = ndimage.map_coordinates(part.values.view(np.uint8), places.T, order=0, mode="grid-constant") > 0
        if inside.any():
            sections[index] = in_plane[inside]
    nearest = volume.to_voxels(middle_mm).round().astype(int)  # for a part that falls between the voxels
    return sections or {int(nearest[0, 2]): nearest[:, :2]}


def _corners_mm(mask: LabelMap, first: np.ndarray, last: np.ndarray) -> Coordinates:
    return np.where(_CORNERS, last, first) @ mask.affine[:3, :3].T + mask.affine[:3, 3]


def _require_within(volume: Volume, points_mm: Coordinates) -> None:
    nearest = volume.to_voxels(points_mm).clip(0, np.array(volume.hu.shape[::-1]) - 1)
    off_mm = np.linalg.norm(volume.to_world(nearest) - points_mm, axis=1)
    if not off_mm.max() <= max(volume.spacing_mm, *volume.pixel_mm):
        raise UserError(_MISPLACED)


def _doubt(scan: Scan, nodule: _Nodule) -> str | None:
    voxels = nodule.sections[nodule.middle]
    if ((np.ptp(voxels, axis=0) + 1) * scan.volume.pixel_mm).max() < MIN_NODULE_MM or len(voxels) == 1:
        return "is a speck"
    lungs = scan.lungs.mask(nodule.middle)
    columns, rows = voxels.clip(0, np.array(lungs.shape[::-1]) - 1).T
    return "lies outside the lung mask" if np.mean(lungs[rows, columns] > 0) < 0.5 else None


def _box(scan: Scan, nodule: _Nodule, index: int) -> Box | None:
    """In the lung area's voxels. A nodule still shows a little beyond its mask, where it counts neither way."""
    depths_mm = scan.volume.depths_mm
    nearest = min(nodule.sections, key=lambda other: abs(other - index))
    if abs(nearest - index) > 1 and abs(depths_mm[nearest] - depths_mm[index]) > BLUR_MM:
        return None
    voxels = nodule.sections[nearest]
    is_core = nearest == index and len(voxels) >= CORE_SHARE * len(nodule.sections[nodule.middle])
    corners = (np.array([voxels.min(0), voxels.max(0) + 1]) - scan.area[:2]).clip(0, scan.area.size)
    return Box.around(nodule.name, corners, not (nodule.taught and is_core)) if np.ptp(corners, axis=0).all() else None
