"""The pictures that the report shows: each nodule's best frame, and the operator's snapshots."""

import io
from dataclasses import replace
from pathlib import Path

import cv2
from PIL import Image

from models.replacing import replacing
from realtime.outputs import PICTURES, SNAPSHOTS
from realtime.records import TrackedFrame
from realtime.sinks.frame_log import SCORE_DIGITS
from realtime.sinks.overlay import Overlay

BEST_FRAME_SIDE, BEST_FRAME_QUALITY = 560, 80
SNAPSHOT_SIDE, SNAPSHOT_QUALITY = 1920, 95
THUMBNAIL_SIDE, THUMBNAIL_QUALITY = 200, 50
SAVE_EVERY_S = 1.0  # a score improves on many frames in a row; this is what a kill can lose
REMEMBERED_IDS = 1000  # far more than come and go while a missed nodule keeps its id


def best_frame_path(folder: Path, nodule_id: int) -> Path:
    return folder / PICTURES / f"{nodule_id}.jpg"


class BestFrames:
    """Keeps each nodule's highest-scoring frame on disk, so that a long exam needs no more memory."""

    def __init__(self, folder: Path, overlay: Overlay) -> None:
        self._folder, self._overlay = folder, overlay
        self._best_scores: dict[int, float] = {}
        self._unsaved: dict[int, TrackedFrame] = {}
        self._due_s: dict[int, float] = {}

    def write(self, tracked: TrackedFrame) -> None:
        time_s = tracked.frame.time_s
        for nodule in tracked.nodules:
            best = self._best_scores.pop(nodule.id, None)  # and put back as the newest
            score = round(nodule.score, SCORE_DIGITS)  # as logged, so that the table names the same frame
            if best is None or score > best:
                self._unsaved[nodule.id] = replace(tracked, nodules=(nodule,))
                self._due_s.setdefault(nodule.id, time_s if best is None else time_s + SAVE_EVERY_S)
            self._best_scores[nodule.id] = max(score, best or 0.0)
        while len(self._best_scores) > REMEMBERED_IDS:
            del self._best_scores[next(iter(self._best_scores))]
        for nodule_id in [nodule_id for nodule_id, due_s in self._due_s.items() if due_s <= time_s]:
            self._save(nodule_id)

    def close(self) -> None:
        for nodule_id in list(self._unsaved):
            self._save(nodule_id)

    def _save(self, nodule_id: int) -> None:
        del self._due_s[nodule_id]
        path, tracked = best_frame_path(self._folder, nodule_id), self._unsaved.pop(nodule_id)
        _save_jpeg(path, self._overlay, tracked, BEST_FRAME_SIDE, BEST_FRAME_QUALITY)


def save_snapshot(folder: Path, overlay: Overlay, tracked: TrackedFrame) -> None:
    _save_jpeg(folder / SNAPSHOTS / f"{tracked.index}.jpg", overlay, tracked, SNAPSHOT_SIDE, SNAPSHOT_QUALITY)


def snapshots_in(folder: Path) -> list[Path]:
    """In the order of the frames that they are named after."""
    return sorted((p for p in (folder / SNAPSHOTS).glob("*.jpg") if p.stem.isdecimal()), key=lambda p: int(p.stem))


def thumbnail(path: Path) -> bytes | None:
    """A JPEG file of a few kB. None if the picture is missing or damaged."""
    try:
        with Image.open(path) as picture:
            picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            picture.save(jpeg := io.BytesIO(), "JPEG", quality=THUMBNAIL_QUALITY)
    except OSError:
        return None
    return jpeg.getvalue()


def _save_jpeg(path: Path, overlay: Overlay, tracked: TrackedFrame, max_side: int, quality: int) -> None:
    picture = overlay.draw_scan(tracked, max_side)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as unfinished:
        unfinished.write_bytes(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1])
