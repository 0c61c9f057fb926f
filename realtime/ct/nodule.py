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


@dataclass(frozen=True, slots=True)
class ScanResult:
    seriesuid: str
    nodules: tuple[LungNodule, ...]  # best first
    candidates: tuple[LungNodule, ...]  # the same, down to a low score
    incomplete: tuple[str, ...]  # each reason why a nodule may have gone unseen
