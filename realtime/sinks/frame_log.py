"""frames.jsonl, which is the record that the table and the report are made from."""

import errno
import json
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from models.card import Sensitivity
from models.errors import UserError
from realtime.records import TrackedFrame, TrackedNodule
from realtime.sinks.overlay import Overlay

SCORE_DIGITS = 3


class LoggedNodule(msgspec.Struct, omit_defaults=True):
    id: int
    box: tuple[float, ...]
    score: float
    size_mm: tuple[float, ...] | None = None
    malignancy_estimate: float | None = None

    @property
    def size_px(self) -> tuple[float, float]:
        x0, y0, x1, y1 = self.box
        return round(x1 - x0, 1), round(y1 - y0, 1)


class LoggedFrame(msgspec.Struct, omit_defaults=True):
    frame: int
    time_s: float
    nodules: list[LoggedNodule]
    name: str | None = None
    no_scan: bool = False
    no_signal: bool = False
    frozen: bool = False
    doppler: bool = False
    sensitivity: Sensitivity = "normal"
    incomplete: list[str] = []


class FrameLog:
    """A whole line per frame, written as it goes, so that it can be followed and survives a kill or a full disk."""

    def __init__(self, path: Path, overlay: Overlay) -> None:
        self._overlay = overlay
        self._file = path.open("xb", buffering=0)

    def write(self, tracked: TrackedFrame) -> None:
        logged = LoggedFrame(
            frame=tracked.index,
            time_s=round(tracked.frame.time_s, 4),
            nodules=[self._logged(nodule) for nodule in tracked.nodules],
            name=tracked.frame.name,
            no_scan=tracked.scan_area is None,
            no_signal=not tracked.frame.has_signal,
            frozen=tracked.frozen,
            doppler=tracked.doppler,
            sensitivity=tracked.sensitivity,
            incomplete=list(self._overlay.incomplete),
        )
        line = f"{json.dumps(msgspec.to_builtins(logged))}\n".encode()
        if (written := self._file.write(line)) < len(line):
            self._file.truncate(self._file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def close(self) -> None:
        self._file.close()

    def _logged(self, nodule: TrackedNodule) -> LoggedNodule:
        malignancy = self._overlay.malignancy(nodule)
        return LoggedNodule(
            nodule.id,
            tuple(round(edge, 1) for edge in nodule.box),
            round(nodule.score, SCORE_DIGITS),
            nodule.size_mm and tuple(round(mm, 1) for mm in nodule.size_mm),
            malignancy and round(malignancy, SCORE_DIGITS),
        )


def read_frames(path: Path) -> Iterator[LoggedFrame]:
    """A last line that a power cut left unfinished is passed over."""
    decoder = msgspec.json.Decoder(LoggedFrame)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield decoder.decode(line)
            except msgspec.DecodeError as error:
                if line.endswith("\n"):
                    raise UserError(f"{path}, line {number}, is not valid: {error}; mend or remove it") from error
