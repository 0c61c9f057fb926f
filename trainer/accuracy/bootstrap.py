"""95% intervals, from drawing whole groups with replacement."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 1000
Copies = NDArray[np.int64]  # how often a resample holds each item


@dataclass(frozen=True)
class Estimate:
    """None stands where there is nothing to measure on; one group has no interval."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def interval(self, style: str) -> str | None:
        return None if self.low is None else f"{self.low:{style}}-{self.high:{style}}"


def bootstrap(
    figures_of: Callable[[Copies], Mapping[str, float | None]], groups: Sequence[Hashable]
) -> dict[str, Estimate]:
    """`groups` names each item's group. A resample that lacks what a figure needs is left out of its interval."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    members = np.array([numbers[group] for group in groups])
    resampled = [figures_of(copies[members]) for copies in resamples(len(numbers))] if len(numbers) > 1 else []

    def bounds(name: str) -> list[float]:
        samples = [sample for figures in resampled if (sample := figures[name]) is not None]
        return middle_95(samples).round(4).tolist() if samples else []

    return {name: Estimate(value, *bounds(name)) for name, value in figures_of(np.ones_like(members)).items()}


def resamples(count: int) -> Iterator[Copies]:
    """Of so many groups. They are the same on every call."""
    random = np.random.default_rng(0)
    return (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))


def middle_95(samples: ArrayLike) -> NDArray[np.float64]:
    return np.percentile(np.asarray(samples, float), (2.5, 97.5))


def share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None
