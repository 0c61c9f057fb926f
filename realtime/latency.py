"""Latency percentiles in constant memory, however long the run."""

import math
from collections import Counter

import numpy as np

BIN_RATIO = 1.01


class LatencyHistogram:
    """Exact to 1%."""

    def __init__(self) -> None:
        self._bins = Counter[int]()

    def add(self, latency_s: float) -> None:
        self._bins[round(math.log(max(latency_s * 1000, 1e-3), BIN_RATIO))] += 1

    def percentiles_ms(self) -> dict[str, float]:
        if not self._bins:
            return {}
        bins, counts = np.array(sorted(self._bins.items())).T
        reached_percent = 100 * counts.cumsum() / counts.sum()
        return {f"p{p}": round(BIN_RATIO ** int(bins[reached_percent.searchsorted(p)]), 2) for p in (50, 90, 99)}
