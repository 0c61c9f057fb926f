"""Gathers each nodule's frames into one record, and lists them in the table and the report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
from msgspec.structs import replace

from models.card import ModelCard
from realtime.outputs import REPORT, TABLE
from realtime.records import TrackedFrame, TrackedNodule
from realtime.sinks.overlay import Overlay
from realtime.sinks.report import write_report
from realtime.sinks.table import write_csv
from realtime.summary import RunSummary

MAX_HISTORY = 128
PICTURE_SIDE = 560
COLUMNS = "id name first_frame last_frame first_s last_s frames best_frame score x0 y0 x1 y1 width_px height_px"


class Moment(NamedTuple):
    time_s: float
    score: float
    size_px: float  # the longer side


@dataclass
class Sighting:
    """One id's time on screen. The probe may come back to a nodule, which makes a new sighting."""

    first_frame: int
    first_s: float
    name: str | None
    best: TrackedNodule
    best_frame: int = 0
    best_jpeg: bytes = b""
    last_frame: int = 0
    last_s: float = 0.0
    frames: int = 0
    history: list[Moment] = field(default_factory=list)
    history_stride: int = 1

    @property
    def size_px(self) -> tuple[float, float]:
        return _size(self.best)

    def add(self, tracked: TrackedFrame, nodule: TrackedNodule) -> None:
        if self.frames % self.history_stride == 0:
            self.history.append(Moment(tracked.frame.time_s, nodule.score, max(_size(nodule))))
        if len(self.history) > MAX_HISTORY:
            self.history, self.history_stride = self.history[::2], self.history_stride * 2
        self.last_frame, self.last_s, self.frames = tracked.index, tracked.frame.time_s, self.frames + 1


class Sightings:
    def __init__(self, overlay: Overlay) -> None:
        self.by_id: dict[int, Sighting] = {}
        self._overlay = overlay
        self._best_frames: dict[int, TrackedFrame] = {}  # compressed only once the nodule has gone

    def write(self, tracked: TrackedFrame) -> None:
        for nodule in tracked.nodules:
            if nodule.id not in self.by_id:
                self.by_id[nodule.id] = Sighting(tracked.index, tracked.frame.time_s, tracked.frame.name, nodule)
            sighting = self.by_id[nodule.id]
            sighting.add(tracked, nodule)
            if nodule.score >= sighting.best.score:
                sighting.best, sighting.best_frame = nodule, tracked.index
                self._best_frames[nodule.id] = tracked
        for gone in self._best_frames.keys() - {nodule.id for nodule in tracked.nodules}:
            self._compress(gone)

    def close(self) -> None:
        for remaining in list(self._best_frames):
            self._compress(remaining)

    def save(self, folder: Path, summary: RunSummary, card: ModelCard) -> RunSummary:
        """Returns `summary` with their count."""
        sightings, overlay = list(self.by_id.values()), self._overlay
        columns = COLUMNS.split() + ([] if overlay.malignant_class is None else ["malignancy_estimate"])
        write_csv(folder / TABLE, columns, map(self._row, sightings))
        summary = replace(summary, nodules=len(sightings))
        write_report(folder / REPORT, "frames", summary, card, sightings=sightings, malignancy=overlay.malignancy)
        return summary

    def _row(self, s: Sighting) -> list[object]:
        malignancy = self._overlay.malignancy(s.best)
        return [
            *(s.best.id, s.name or "", s.first_frame, s.last_frame),
            *(f"{s.first_s:.3f}", f"{s.last_s:.3f}", s.frames, s.best_frame, f"{s.best.score:.3f}"),
            *(round(pixels, 1) for pixels in (*s.best.box, *s.size_px)),
            *([] if malignancy is None else [f"{malignancy:.3f}"]),
        ]

    def _compress(self, nodule_id: int) -> None:
        sighting, tracked = self.by_id[nodule_id], self._best_frames.pop(nodule_id)
        assert tracked.scan_area is not None
        width, height = tracked.scan_area.size
        scale = min(1, PICTURE_SIDE / max(width, height))
        alone = TrackedFrame(tracked.index, tracked.frame, tracked.scan_area, (sighting.best,))
        picture = self._overlay.draw(alone, tracked.scan_area, (round(width * scale), round(height * scale)))
        sighting.best_jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def _size(nodule: TrackedNodule) -> tuple[float, float]:
    x0, y0, x1, y1 = nodule.box
    return x1 - x0, y1 - y0
