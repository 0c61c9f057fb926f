"""What a sweep of a CT scan ends with."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class LungNodule:
    """Slices count from 0, feet first, as the sweep's frames do."""

    centre_mm: tuple[float, float, float]  # LPS
    diameter_mm: float
    score: float
    first_slice: int
    last_slice: int
    best_slice: int
