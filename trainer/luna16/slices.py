"""A scan and its annotations → labelled slices, prepared as a sweep prepares them."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, Pixels, box_centres, box_cxcywh_to_xyxy, points_in_boxes
from models.ct_processing import at_one_millimetre
from models.processing import Region
from realtime.ct.scan import Scan
from realtime.detector import Detector, NoScanError
from trainer.luna16.scoring import UNKNOWN_DIAMETER_MM
from trainer.luna16.tables import Marks

log = logging.getLogger(__name__)
CORE_SHARE = 0.5  # of a nodule's radius; further out, its section may not look like one
BLUR_MM = 2.0  # how far a nodule shows beyond its radius
HARD_SCORE_SHARE = 0.75  # of the mining model's threshold


class LabelledSlice(NamedTuple):
    number: int
    picture: Pixels  # masked, at 1 mm a pixel
    boxes: Floats
    ignored: NDArray[np.bool_]
    hard_negatives: Floats  # [n, (x, y)]


def labelled_slices(
    scan: Scan, nodules: Marks, excluded: Marks, negatives: int, miner: Detector | None
) -> Iterator[LabelledSlice]:
    """Each nodule's middle slice, `negatives` more from all along the lungs, and any where `miner` errs."""
    volume, marks = scan.volume, np.vstack([nodules, excluded])
    radii_mm = np.where(marks[:, 3] > 0, marks[:, 3], UNKNOWN_DIAMETER_MM) / 2
    voxels, is_nodule = volume.to_voxels(marks[:, :3]), np.arange(len(marks)) < len(nodules)
    depths_mm, middles = (marks[:, :3] - volume.origins_mm[0]) @ volume.normal, voxels[:, 2].round()
    in_lungs = np.flatnonzero(scan.lungs.air.any((1, 2)))
    spread = in_lungs[((np.arange(negatives) + 0.5) * len(in_lungs) / max(1, negatives)).astype(int)]
    for mark, (column, row, index) in enumerate(voxels[: len(nodules)].round().astype(int)):
        if not Region(column, row, column + 1, row + 1).crop(scan.lungs.mask(index)).any():
            log.warning("a nodule of %s lies outside the lung mask, and is not taught", scan.uid)
            is_nodule[mark] = False
    wanted = {*middles[is_nodule].astype(int).tolist(), *spread.tolist()}

    for index in sorted(wanted.union(in_lungs.tolist()) if miner else wanted):
        picture = at_one_millimetre(scan.area.crop(scan.frame(index).examined), volume.pixel_mm)
        centres = (voxels[:, :2] + 0.5 - scan.area[:2]) * picture.shape[::-1] / scan.area.size
        off_mm = np.abs(depths_mm - volume.depths_mm[index])
        shown = (off_mm < radii_mm + BLUR_MM) & ((centres > 0) & (centres < picture.shape[::-1])).all(1)
        taught = is_nodule & ((off_mm < CORE_SHARE * radii_mm) | (middles == index))
        boxes = box_cxcywh_to_xyxy(np.column_stack([centres, 2 * radii_mm, 2 * radii_mm]).astype(np.float32))[shown]
        hard = _false_positives(miner, picture, boxes) if miner else np.empty((0, 2), np.float32)
        if index in wanted or len(hard):
            yield LabelledSlice(index, picture, boxes, ~taught[shown], hard)


def _false_positives(detector: Detector, picture: Pixels, boxes: Floats) -> Floats:
    try:
        min_score = HARD_SCORE_SHARE * detector.bundle.card.thresholds.show
        centres = box_centres(detector(picture, min_score=min_score).boxes)
    except NoScanError:
        return np.empty((0, 2), np.float32)
    return centres[~points_in_boxes(centres, boxes, BLUR_MM).any(1)]
