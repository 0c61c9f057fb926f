"""run.json"""

from typing import Literal

import msgspec

from models.card import Precision

Status = Literal["complete", "incomplete", "stopped", "failed"]


class RunSummary(msgspec.Struct, kw_only=True):
    format_version: int = 1
    status: Status
    error: str | None
    source: str
    source_kind: str
    simulated: bool
    model: str
    weights_sha256: str
    backend: str
    precision: Precision
    frames: int
    no_scan_frames: int
    dropped: int
    nodules: int = 0
    fps: float
    latency_ms: dict[str, float]  # from capture until every sink has the frame
    # CT scans only:
    incomplete: tuple[str, ...] = ()
    seriesuid: str | None = None
    series: str | None = None  # which was taken, where there was a choice
    in_training: bool = False
