"""frames.jsonl"""

import json
from collections.abc import Sequence
from pathlib import Path

from realtime.records import TrackedFrame


class FrameLog:
    """A line per frame, flushed as it goes, so that it can be followed and survives a kill."""

    def __init__(self, path: Path, incomplete: Sequence[str]) -> None:
        self._incomplete = incomplete
        self._file = path.open("x", encoding="utf-8", buffering=1)

    def write(self, tracked: TrackedFrame) -> None:
        line = {
            "frame": tracked.index,
            "time_s": round(tracked.frame.time_s, 4),
            "nodules": [
                {"id": n.id, "box": [round(edge, 1) for edge in n.box], "score": round(n.score, 3)}
                for n in tracked.nodules
            ],
        }
        if tracked.frame.name is not None:
            line["name"] = tracked.frame.name
        if tracked.scan_area is None:
            line["no_scan"] = True
        if self._incomplete:
            line["incomplete"] = self._incomplete
        self._file.write(json.dumps(line) + "\n")

    def close(self) -> None:
        self._file.close()
