"""The lesions in each frame of a video: MOT's gt.txt, or a JSON file with a box a frame."""

import csv
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from models.documents import read_document
from models.errors import UserError

MOT_COLUMNS = "frame, id, left, top, width, height"


class Label(NamedTuple):
    frame: int  # from 0
    id: int
    box: tuple[float, float, float, float]  # x0, y0, x1, y1
    ignored: bool = False  # it counts neither way


class _JsonLesion(msgspec.Struct):
    id: int
    box: tuple[float, float, float, float]
    fading: bool = False


class _JsonFile(msgspec.Struct):
    frames: list[_JsonLesion | None]


def read_labels(path: Path) -> list[Label]:
    labels = _read_json(path) if path.suffix.lower() == ".json" else _read_mot(path)
    for label in labels:
        x0, y0, x1, y1 = label.box
        if x1 <= x0 or y1 <= y0:
            raise UserError(f"{path}: id {label.id} has an empty box in frame {label.frame + 1}; mend or remove it")
    counted = Counter((label.frame, label.id) for label in labels if not label.ignored)
    for (frame, id_), count in counted.most_common(1):
        if count > 1:
            raise UserError(f"{path}: id {id_} is in frame {frame + 1} {count} times; give each lesion its own id")
    return labels


def write_mot(path: Path, labels: Iterable[Label]) -> None:
    """As CVAT does: after the box come "not ignored", the class and the visibility."""
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            (frame + 1, id_, *(round(value, 1) for value in (x0, y0, x1 - x0, y1 - y0)), int(not ignored), 1, 1)
            for frame, id_, (x0, y0, x1, y1), ignored in labels
        )


def by_frame(labels: Iterable[Label]) -> defaultdict[int, list[Label]]:
    frames = defaultdict(list)
    for label in labels:
        frames[label.frame].append(label)
    return frames


def _read_json(path: Path) -> list[Label]:
    frames = read_document(path, _JsonFile, "give labels as in docs/tracking.md").frames
    return [Label(index, lesion.id, lesion.box, lesion.fading) for index, lesion in enumerate(frames) if lesion]


def _read_mot(path: Path) -> list[Label]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; give MOT's gt.txt, unzipped and saved as UTF-8") from error
    return [
        _mot_label(line, f"{path}, line {number}")
        for number, line in enumerate(lines, 1)
        if line.strip(", \t") and not line.startswith("#")
    ]


def _mot_label(line: str, place: str) -> Label:
    """As in TrackEval, commas, semicolons or spaces part the columns, and a seventh column of 0 means "ignore"."""
    mark = next((mark for mark in ";," if mark in line), None)
    cells = next(csv.reader([line.rstrip(",; \t")], delimiter=mark)) if mark else line.split()
    try:
        frame, id_, left, top, width, height, *flag = numbers = [float(cell.strip(' "')) for cell in cells[:7]]
    except ValueError as error:
        raise UserError(f"{place} is not MOT's numbers; write {MOT_COLUMNS}, with commas and no header") from error
    if not (all(map(math.isfinite, numbers)) and frame.is_integer() and id_.is_integer()):
        raise UserError(f"{place} has a missing number, or a fraction as its frame or id; write {MOT_COLUMNS}")
    if frame < 1:
        raise UserError(f"{place} has frame {frame:g}, but MOT counts frames from 1; renumber them")
    ignored = flag == [0]
    if id_ < 0 and not ignored:
        raise UserError(f"{place} has a box with no track id; label lesions as tracks, not as single shapes")
    if 0 < max(left, top, width, height) <= 1:
        raise UserError(f"{place} has a box in fractions of the picture; give it in pixels")
    return Label(int(frame) - 1, int(id_), (left, top, left + width, top + height), ignored)
