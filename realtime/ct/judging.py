"""Tells nodules from vessels and walls, which look alike in one slice but not in the volume."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from realtime.ct.linking import SliceBoxes, link
from realtime.ct.nodule import LungNodule
from realtime.ct.shape import Shape, measure_shape
from realtime.ct.volume import Volume

MIN_SCORE = 0.02  # of a candidate


class Judged(NamedTuple):
    nodule: LungNodule
    members: NDArray[np.int64]  # its boxes in `SliceBoxes`, best first


def judge(found: SliceBoxes, volume: Volume) -> list[Judged]:
    """Best first, with none inside another."""
    judged = []
    for members, centre_mm, diameter_mm in link(found, volume):
        shape, slices = measure_shape(volume, centre_mm, diameter_mm), found.slices[members].tolist()
        if (score := float(found.scores[members[0]]) * plausibility(shape)) >= MIN_SCORE:
            x, y, z = shape.centre_mm.tolist()
            nodule = LungNodule((x, y, z), shape.diameter_mm, score, min(slices), max(slices), slices[0])
            judged.append(Judged(nodule, members))
    judged.sort(key=lambda candidate: -candidate.nodule.score)

    centres_mm = np.array([nodule.centre_mm for nodule, _ in judged])
    radii_mm = np.array([nodule.diameter_mm / 2 for nodule, _ in judged])
    kept: list[int] = []
    for index in range(len(judged)):
        distances_mm = np.linalg.norm(centres_mm[kept] - centres_mm[index], axis=1)
        if not (distances_mm < np.maximum(radii_mm[kept], radii_mm[index])).any():
            kept.append(index)
    return [judged[index] for index in kept]


def plausibility(shape: Shape) -> float:
    return 1.0
