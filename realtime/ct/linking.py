"""Links the boxes of neighbouring slices into candidates for a nodule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, box_centres, box_sizes
from realtime.ct.volume import Coordinates, Volume

MAX_GAP_MM = 3.0  # without a box, beyond the step to the next slice
MAX_REACH_MM = 80.0
MIN_RADIUS_MM = 2.5
STRONG_SHARE = 0.5  # of the best score; only such boxes place and size a candidate


class SliceBoxes(NamedTuple):
    """Every box of a sweep, in the order of their slices."""

    slices: NDArray[np.int64]
    boxes: Floats  # [n, 4], in the slices' pixels
    scores: Floats


class Candidate(NamedTuple):
    members: NDArray[np.int64]  # into `SliceBoxes`, best first
    centre_mm: Coordinates
    diameter_mm: float  # of the widest box


def link(found: SliceBoxes, volume: Volume) -> Iterator[Candidate]:
    """Best first. Each grows from its best box, and no further than it is wide, so no vessel draws it away."""
    centres_mm = volume.to_world(np.column_stack([box_centres(found.boxes) - 0.5, found.slices]))
    diameters_mm = (box_sizes(found.boxes) * volume.pixel_mm).mean(1)
    depths_mm, free = volume.depths_mm[found.slices], np.ones(len(found.scores), bool)
    for seed in np.argsort(-found.scores, kind="stable"):
        if not free[seed]:
            continue
        near = np.arange(*depths_mm.searchsorted(depths_mm[seed] + np.array([-MAX_REACH_MM, MAX_REACH_MM])))
        rise_mm = depths_mm[near] - depths_mm[seed]
        drift_mm = np.linalg.norm(centres_mm[near] - centres_mm[seed] - rise_mm[:, None] * volume.normal, axis=1)
        radii_mm = np.maximum(diameters_mm[near], max(diameters_mm[seed], 2 * MIN_RADIUS_MM)) / 2
        near = near[free[near] & (drift_mm <= radii_mm) & (np.abs(rise_mm) <= 2 * radii_mm + volume.spacing_mm)]
        runs = np.cumsum(np.diff(depths_mm[near], prepend=-np.inf) > volume.spacing_mm + MAX_GAP_MM)
        members = near[runs == runs[near == seed]]
        members = members[np.argsort(-found.scores[members], kind="stable")]
        free[members] = False

        strong = members[found.scores[members] >= STRONG_SHARE * found.scores[seed]]
        centre_mm = np.average(centres_mm[strong], 0, found.scores[strong] * diameters_mm[strong] ** 2)
        yield Candidate(members, centre_mm, float(diameters_mm[strong].max()))
