"""The frame rate and the latency that a live display shows."""

import statistics
import time

PERIOD_S = 0.5  # figures that change faster cannot be read


class Meter:
    def __init__(self) -> None:
        self.fps = self.latency_ms = 0.0
        self._since_s = time.perf_counter()
        self._latencies_s: list[float] = []

    def add(self, captured_s: float) -> None:
        """Count a frame that has just been shown."""
        now_s = time.perf_counter()
        self._latencies_s.append(now_s - captured_s)
        if now_s - self._since_s >= PERIOD_S:
            self.fps = len(self._latencies_s) / (now_s - self._since_s)
            self.latency_ms = 1000 * statistics.median(self._latencies_s)
            self._since_s, self._latencies_s = now_s, []
