"""Where a run's processor time goes, from its threads' own clocks."""

import tempfile
import threading
import time
from pathlib import Path

from realtime.cart import Cart, Settings
from realtime.detector import Detector
from realtime.records import TrackedFrame
from realtime.sources.choice import open_source

STAGES = {
    "nodulescope-capture": "Decoding and colour conversion",
    "nodulescope-prepare": "Scan area, Doppler check and resizing",
    "nodulescope-track": "Merging boxes and tracking",
    "MainThread": "Log, best frames and any recording",
}
NETWORK = "Network"  # all other threads: the lanes, and the runtime's own
MARGIN_FRAMES = 20  # at either end, where the queues fill and drain


def stage_costs_ms(video: Path, detector: Detector, frames: int, record: bool) -> dict[str, float]:
    readings: list[dict[str, float]] = []

    def read_clocks(tracked: TrackedFrame) -> None:
        if tracked.index in (MARGIN_FRAMES, frames - MARGIN_FRAMES):
            readings.append(_clocks_s())

    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(out=Path(folder), record=record, max_frames=frames)
        list(Cart(open_source(video), detector, settings).exams([read_clocks]))
    first, last = readings
    return {stage: 1000 * (last[stage] - first[stage]) / (frames - 2 * MARGIN_FRAMES) for stage in last}


def _clocks_s() -> dict[str, float]:
    clocks = {thread.name: time.pthread_getcpuclockid(thread.ident) for thread in threading.enumerate() if thread.ident}
    stages = {stage: time.clock_gettime(clocks[name]) for name, stage in STAGES.items()}
    return {NETWORK: time.process_time() - sum(stages.values()), **stages}
