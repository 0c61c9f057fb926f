"""Measures a candidate in the volume, with rays from its centre to where it fades into the lung."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from realtime.ct.volume import Coordinates, Volume

RAY_PAIRS, RAY_STEPS = 64, 32
REACH_DIAMETERS, REACH_MM = 1.0, 6.0  # a ray's length is their sum
CENTRING_PASSES = 2
MIN_CONTRAST_HU = 60
MAX_CORE_HU = 100  # calcium counts as soft tissue, or its rim would be left out
ONWARD_DEGREES = 110  # a vessel that bends or forks leaves at no less than this from where it came


def _directions() -> Coordinates:
    """Evenly over a sphere. The second half is opposite to the first."""
    turns = np.arange(RAY_PAIRS)
    z, angle = (turns + 0.5) / RAY_PAIRS, turns * np.pi * (3 - 5**0.5)
    half = np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])
    return np.vstack([half, -half])


DIRECTIONS = _directions()
# Every two rays that point far enough apart, and the one that is nearest to halfway between them.
FIRST, SECOND = np.nonzero(np.triu(np.cos(np.radians(ONWARD_DEGREES)) > DIRECTIONS @ DIRECTIONS.T))
BETWEEN = ((DIRECTIONS[FIRST] + DIRECTIONS[SECOND]) @ DIRECTIONS.T).argmax(1)


class Shape(NamedTuple):
    centre_mm: Coordinates
    diameter_mm: float
    free_share: float  # of the rays, those that end in the lung rather than in a wall
    run: float  # how many radii it goes on for, both ways: 1 for a ball, more for a vessel


def measure_shape(volume: Volume, centre_mm: Coordinates, diameter_mm: float) -> Shape:
    """From a box's estimate of the centre and the diameter."""
    reach_mm = REACH_DIAMETERS * diameter_mm + REACH_MM
    for _ in range(CENTRING_PASSES):
        lengths_mm = _cast(volume, centre_mm, diameter_mm, reach_mm)
        out_mm, back_mm = lengths_mm.reshape(2, -1)
        across = np.maximum(out_mm, back_mm) < 0.75 * diameter_mm + 1
        centre_mm = centre_mm + 1.5 * ((out_mm - back_mm) * across) @ DIRECTIONS[:RAY_PAIRS] / RAY_PAIRS
    lengths_mm = _cast(volume, centre_mm, diameter_mm, reach_mm)
    ends = lengths_mm < 0.9 * reach_mm
    radius_mm = max(1.0, float(np.median(lengths_mm[ends]))) if ends.any() else diameter_mm / 2
    # Two long rays with a long one between them have only entered the same wall.
    runs = np.minimum(lengths_mm[FIRST], lengths_mm[SECOND]) / np.maximum(lengths_mm[BETWEEN], radius_mm)
    return Shape(centre_mm, 2 * radius_mm, float(ends.mean()), float(runs.max()))


def _cast(volume: Volume, centre_mm: Coordinates, diameter_mm: float, reach_mm: float) -> NDArray[np.float64]:
    """How far each ray stays above the level halfway between the core and the lung."""
    step_mm = reach_mm / RAY_STEPS
    distances_mm = (np.arange(RAY_STEPS) + 0.5) * step_mm
    hu = volume.sample(centre_mm + DIRECTIONS[:, None] * distances_mm[:, None])
    lung_hu = float(np.percentile(hu[:, distances_mm > 0.6 * diameter_mm], 20))
    core_hu = min(MAX_CORE_HU, float(np.percentile(hu[:, distances_mm <= max(diameter_mm / 3, step_mm)], 70)))
    contrast_hu = max(MIN_CONTRAST_HU, core_hu - lung_hu)
    fullness = ((hu - lung_hu) / contrast_hu).clip(0, 1)
    # The best-fitting step, which noise and small cavities do not move. A gap counts more than what follows it.
    inside = np.cumsum(np.where(fullness > 0.5, 1, 4) * (fullness - 0.5), 1).argmax(1)
    last, beyond = (
        np.take_along_axis(fullness, np.minimum(inside + n, RAY_STEPS - 1)[:, None], 1)[:, 0] for n in (0, 1)
    )
    fraction = ((last - 0.5) / np.maximum(last - beyond, 1e-6)).clip(0, 1)
    return distances_mm[inside] + fraction * step_mm
