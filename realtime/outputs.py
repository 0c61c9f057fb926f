"""A run's folder, and the names of its files. See docs/formats.md."""

import itertools
from datetime import datetime
from pathlib import Path

from models.errors import UserError

FRAMES, TABLE, SUMMARY, VIDEO, REPORT = "frames.jsonl", "nodules.csv", "run.json", "overlay.mp4", "report.html"
CANDIDATES, MARKUPS, STRUCTURED_REPORT = "candidates.csv", "nodules.mrk.json", "report.dcm"
SCANS, BATCH_SETTINGS = "scans.csv", "batch.json"
SETUP, PICTURES, SNAPSHOTS = "setup.json", "best-frames", "snapshots"
_ALL = (
    *(FRAMES, TABLE, SUMMARY, VIDEO, REPORT, SETUP, PICTURES, SNAPSHOTS),
    *(CANDIDATES, MARKUPS, STRUCTURED_REPORT, SCANS, BATCH_SETTINGS),
)


def refuse_earlier_results(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; give a folder as --out")
    if any((folder / name).exists() for name in _ALL):
        raise UserError(f"{folder} holds earlier results, which are never overwritten; choose another --out")


def create_dated_folder(parent: Path) -> Path:
    return create_numbered_folder(parent / datetime.now().strftime("%Y-%m-%d_%H-%M-%S"))


def create_numbered_folder(wanted: Path) -> Path:
    """`wanted`, or if that exists the first free one of `wanted_2`, `wanted_3` and so on."""
    for attempt in itertools.count(1):
        folder = wanted if attempt == 1 else wanted.with_name(f"{wanted.name}_{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder
