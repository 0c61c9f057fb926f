"""python -m benchmarks.insertions"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.random import Generator

from models.command_line import run_command
from realtime.ct.lungs import GRID_MM
from realtime.ct.phantom import TISSUE_HU, SimulatedNodule
from realtime.ct.reading.studies import find_studies
from realtime.ct.scan import Scan, open_scan
from realtime.ct.simulation import simulated_nodule
from realtime.ct.sweep import Sweep
from realtime.ct.volume import Volume
from realtime.detector import load_detector
from realtime.pipeline import Pipeline

KINDS = {  # the range of diameters in millimetres, and the density
    "solid, 5-8 mm": (5, 8, 1.0),
    "solid, 8-30 mm": (8, 30, 1.0),
    "ground glass, 8-30 mm": (8, 30, 0.3),
    "mass, 30-60 mm": (30, 60, 1.0),
}
ROUND = [*KINDS, *list(KINDS)[:3] * 2, "mass, 30-60 mm"]
MIN_LUNG_SHARE = 0.65  # of an inserted nodule; the rest may lie in the wall, or on vessels
SUBSLICES = (-1 / 3, 0, 1 / 3)


def main(*, scans: Path, model: str = "lung-ct", rounds: int = 5) -> None:
    """Insert simulated nodules into real scans, and count how many of each kind are found.

    Args:
        scans: A folder of chest CT scans.
        model: A shipped model's name, or a bundle's folder.
        rounds: How many times each scan gets eleven nodules.
    """
    detector, errors_mm = load_detector(model), defaultdict(list)
    for scan, inserted in altered_scans(scans, rounds):
        with closing(Pipeline(scan, detector).pipelined()) as frames:
            found = Sweep(scan, frames, detector.bundle.card).nodules
        for kind, (centre_mm, diameter_mm, _) in inserted:
            hits = [n for n in found if np.linalg.norm(np.subtract(n.centre_mm, centre_mm)) < diameter_mm / 2]
            errors_mm[kind].append(abs(hits[0].diameter_mm - diameter_mm) if hits else np.nan)
    print("| Simulated nodules | Found | Median diameter error |\n|---|---|---|")
    for kind, errors in errors_mm.items():
        print(f"| {kind} | {np.isfinite(errors).sum()} of {len(errors)} | {np.nanmedian(errors):.1f} mm |")


def altered_scans(folder: Path, rounds: int) -> Iterator[tuple[Scan, list[tuple[str, SimulatedNodule]]]]:
    """Each is prepared afresh, so that a nodule on the wall must survive the lung mask."""
    rng = np.random.default_rng(0)
    for study in find_studies(folder):
        original = open_scan(study, study.name)
        for _ in range(rounds):
            volume = dataclasses.replace(original.volume, hu=original.volume.hu.copy())
            inserted: list[tuple[str, SimulatedNodule]] = []
            for kind in ROUND:
                while not (nodule := _try_inserting(volume, original, kind, [n for _, n in inserted], rng)):
                    pass
                inserted.append((kind, nodule))
            yield Scan.of_volume(original.series, volume), inserted


def _try_inserting(
    volume: Volume, original: Scan, kind: str, others: list[SimulatedNodule], rng: Generator
) -> SimulatedNodule | None:
    smallest_mm, largest_mm, density = KINDS[kind]
    diameter_mm, air = rng.uniform(smallest_mm, largest_mm), original.lungs.air
    index, row, column = np.unravel_index(rng.choice(np.flatnonzero(air)), air.shape) + rng.uniform(-0.5, 0.5, 3)
    centre_mm = volume.to_world([*(np.add((column, row), 0.5) * GRID_MM / volume.pixel_mm), index])
    if any(np.linalg.norm(centre_mm - n.centre_mm) < (diameter_mm + n.diameter_mm) / 2 + 10 for n in others):
        return None
    low, high = volume.to_voxels(centre_mm + np.array([[-1], [1]]) * (0.8 * diameter_mm + 3)).round().astype(int)
    box = tuple(slice(max(0, low[axis]), min(high[axis] + 1, volume.hu.shape[2 - axis])) for axis in (2, 1, 0))
    offsets_mm = volume.to_world(np.moveaxis(np.mgrid[box][::-1], 0, -1)) - centre_mm
    across_mm = np.multiply.outer(SUBSLICES, volume.normal * volume.spacing_mm)[:, None, None, None]
    opacity = simulated_nodule(offsets_mm + across_mm, diameter_mm, rng).mean(0)
    under = volume.hu[box]
    if not (opacity > 0.5).any() or np.mean(under[opacity > 0.5] < -400) < MIN_LUNG_SHARE:
        return None
    tissue = TISSUE_HU + 20 * rng.standard_normal(under.shape)
    volume.hu[box] = under + density * opacity * (tissue - under) * (under < 150)
    x, y, z = centre_mm.tolist()
    return SimulatedNodule((x, y, z), diameter_mm, density)


if __name__ == "__main__":
    run_command(main)
