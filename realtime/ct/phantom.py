"""A simulated chest with vessels and four nodules. It shows no patient, and its answers are known."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from realtime.ct.reading.protocol import MAX_VOXELS
from realtime.ct.reading.voxels import check_size
from realtime.ct.simulation import simulated_nodule
from realtime.ct.volume import AIR_HU, Coordinates, Volume

STEP_MM, CORNER_MM = np.array([1.0, 1.0, 2.5]), np.array([-168.0, -120.0, -120.0])
SHAPE = (96, 240, 336)
LUNG_HU, TISSUE_HU, NOISE_HU = -850, 30, 18
LUNG_CENTRE_MM, LUNG_RADII_MM = np.array([72.0, 0.0, 0.0]), np.array([58.0, 80.0, 112.0])
HEART_CENTRE_MM, HEART_RADII_MM = np.array([10.0, -30.0, -35.0]), np.array([52.0, 48.0, 55.0])
BODY_RADII_MM = np.array([160.0, 114.0, np.inf])
CLEARANCE_MM = 5  # between a vessel and a nodule


class SimulatedNodule(NamedTuple):
    centre_mm: tuple[float, float, float]
    diameter_mm: float
    density: float = 1.0  # ground glass has less


class ChestPhantom:
    uid, label = "phantom-ct", "a simulated chest"
    patient_id: str | None = None
    paths = ()
    nodules = (
        SimulatedNodule((-95.0, -30.0, 45.0), 9),
        SimulatedNodule((124.0, 10.0, 15.0), 16),  # on the chest wall
        SimulatedNodule((80.0, 40.0, -40.0), 18, density=0.35),
        SimulatedNodule((-85.0, 35.0, -25.0), 40),
    )

    def read(self, max_voxels: int = MAX_VOXELS) -> Volume:
        check_size(*SHAPE, max_voxels)
        rng = np.random.default_rng(0)
        lungs = np.maximum(*(_ellipsoid(LUNG_CENTRE_MM * (side, 1, 1), LUNG_RADII_MM) for side in (-1, 1)))
        tissue = np.maximum(1 - lungs, _ellipsoid(HEART_CENTRE_MM, HEART_RADII_MM))
        for side in (-1, 1):
            for direction in np.abs(rng.normal(0, 1, (7, 3))) * (side, 1, 1) * rng.choice([-1, 1], (7, 3)) ** (0, 1, 1):
                self._grow_vessel(tissue, np.array([side * 22.0, 5.0, 0.0]), direction, 2.8, rng)
        for centre_mm, diameter_mm, density in self.nodules:
            box, points_mm = _around(np.subtract(centre_mm, diameter_mm), np.add(centre_mm, diameter_mm))
            tissue[box] = np.maximum(tissue[box], density * simulated_nodule(points_mm - centre_mm, diameter_mm, rng))
        hu = LUNG_HU + (TISSUE_HU - LUNG_HU) * tissue + NOISE_HU * rng.standard_normal(SHAPE, np.float32)
        hu = AIR_HU + (hu - AIR_HU) * _ellipsoid(np.zeros(3), BODY_RADII_MM)
        origins_mm = CORNER_MM + np.arange(SHAPE[0])[:, None] * STEP_MM * (0, 0, 1)
        return Volume(hu.round().astype(np.int16), origins_mm, np.diag(STEP_MM)[:2], STEP_MM[2])

    def _grow_vessel(
        self, tissue: NDArray[np.float32], start_mm: Coordinates, heading: Coordinates, radius_mm: float, rng: Generator
    ) -> None:
        """A straight piece, and then two thinner branches."""
        heading = heading / np.linalg.norm(heading)
        length_mm = rng.uniform(16, 28)
        end_mm = start_mm + length_mm * heading

        def distance_mm(points_mm: Coordinates) -> Coordinates:
            along_mm = ((points_mm - start_mm) @ heading).clip(0, length_mm)
            return np.linalg.norm(points_mm - start_mm - along_mm[..., None] * heading, axis=-1)

        if radius_mm < 0.7 or any(distance_mm(np.array(n[0])) < n.diameter_mm / 2 + CLEARANCE_MM for n in self.nodules):
            return
        box, points_mm = _around(np.minimum(start_mm, end_mm) - 5, np.maximum(start_mm, end_mm) + 5)
        tissue[box] = np.maximum(tissue[box], (0.5 + (radius_mm - distance_mm(points_mm) - 0.5) / 1.6).clip(0, 1))
        for _ in range(2):
            self._grow_vessel(tissue, end_mm, heading + rng.normal(0, 0.4, 3), 0.72 * radius_mm, rng)


def _ellipsoid(centre_mm: Coordinates, radii_mm: Coordinates) -> NDArray[np.float32]:
    """1 inside and 0 outside, with an edge of about 2 mm."""
    z, y, x = (
        ((CORNER_MM[axis] + index * STEP_MM[axis] - centre_mm[axis]) / radii_mm[axis]).astype(np.float32) ** 2
        for axis, index in zip((2, 1, 0), np.indices(SHAPE, sparse=True), strict=True)
    )
    return (0.5 + (1 - (x + y + z)) * float(radii_mm.min() / 4)).clip(0, 1)


def _around(low_mm: Coordinates, high_mm: Coordinates) -> tuple[tuple[slice, ...], Coordinates]:
    """The voxels between two corners, and each one's place."""
    low, high = (((mm - CORNER_MM) / STEP_MM).round().clip(0, SHAPE[::-1]).astype(int) for mm in (low_mm, high_mm))
    box = tuple(slice(low[axis], high[axis]) for axis in (2, 1, 0))
    return box, CORNER_MM + np.moveaxis(np.mgrid[box][::-1], 0, -1) * STEP_MM
