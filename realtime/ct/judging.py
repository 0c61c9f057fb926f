"""Tells nodules from vessels and walls, which look alike in one slice but not in the volume."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from realtime.ct.linking import Candidate, SliceBoxes, link
from realtime.ct.nodule import LungNodule
from realtime.ct.parallel import in_parallel
from realtime.ct.shape import Shape, measure_shape
from realtime.ct.volume import Volume

# Each is a curve: values of the shape's figure, then the share of the score that is left there.
RUN_PENALTY = (1.8, 2.8, 5.0), (1.0, 0.6, 0.2)
WALL_PENALTY = (0.3, 0.55), (0.4, 1.0)
RUN_WEIGHT = (12, 25), (1.0, 0.35)  # by diameter: few vessels are this wide, and a mass often touches two walls


class Judged(NamedTuple):
    nodule: LungNodule
    members: NDArray[np.int64]  # its boxes in `SliceBoxes`, best first


def judge(found: SliceBoxes, volume: Volume) -> list[Judged]:
    """Best first, with none inside another."""

    def measured(candidate: Candidate) -> Judged:
        members, shape = candidate.members, measure_shape(volume, candidate.centre_mm, candidate.diameter_mm)
        (x, y, z), score = shape.centre_mm.tolist(), float(found.scores[members[0]]) * plausibility(shape)
        slices = found.slices[members].tolist()
        return Judged(LungNodule((x, y, z), shape.diameter_mm, score, min(slices), max(slices), slices[0]), members)

    judged = sorted(in_parallel(measured, link(found, volume)), key=lambda candidate: -candidate.nodule.score)

    centres_mm = np.array([nodule.centre_mm for nodule, _ in judged])
    radii_mm = np.array([nodule.diameter_mm / 2 for nodule, _ in judged])
    kept: list[int] = []
    for index in range(len(judged)):
        distances_mm = np.linalg.norm(centres_mm[kept] - centres_mm[index], axis=1)
        if not (distances_mm < np.maximum(radii_mm[kept], radii_mm[index])).any():
            kept.append(index)
    return [judged[index] for index in kept]


def plausibility(shape: Shape) -> float:
    """What is left of a score: all of it for a ball, less for what runs on, or is mostly wall."""
    running = np.interp(shape.run, *RUN_PENALTY) ** np.interp(shape.diameter_mm, *RUN_WEIGHT)
    return float(running * np.interp(shape.free_share, *WALL_PENALTY))
