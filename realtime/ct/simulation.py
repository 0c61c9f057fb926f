"""Simulated lung nodules, in two dimensions or three."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

LOBE_WAVES, SPICULE_WAVES = 4, 5


def simulated_nodule(offsets_mm: NDArray[np.floating], diameter_mm: float, rng: Generator) -> NDArray[np.float64]:
    """How far, from 0 to 1, each point [..., dimensions] around the centre lies inside a lobed, spiculated ball."""
    distance_mm = np.linalg.norm(offsets_mm, axis=-1)
    directions = offsets_mm / np.maximum(distance_mm, 1e-6)[..., None]

    def waves(count: int, frequency: float) -> NDArray[np.float64]:
        phases = directions @ rng.normal(0, frequency, (offsets_mm.shape[-1], count)) + rng.uniform(0, 2 * np.pi, count)
        return np.sin(phases).sum(-1) / np.sqrt(count)

    lobes = rng.uniform(0.03, 0.16) * waves(LOBE_WAVES, 2.5)
    spicules = rng.uniform(-0.3, 0.3) * np.maximum(waves(SPICULE_WAVES, diameter_mm / 2) - 0.4, 0)
    edge_mm = rng.uniform(0.7, 1.2 + diameter_mm / 25)
    return (1 + np.tanh((diameter_mm / 2 * (1 + lobes + spicules) - distance_mm) / edge_mm)) / 2
