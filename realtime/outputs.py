"""A run's folder, and the names of its files. See docs/formats.md."""

import itertools
from datetime import datetime
from pathlib import Path

from models.errors import UserError

FRAMES, TABLE, SUMMARY, VIDEO, REPORT = "frames.jsonl", "nodules.csv", "run.json", "overlay.mp4", "report.html"
CANDIDATES, MARKUPS, STRUCTURED_REPORT = "candidates.csv", "nodules.mrk.json", "report.dcm"
SCANS, BATCH_SETTINGS = "scans.csv", "batch.json"
_ALL = (FRAMES, TABLE, SUMMARY, VIDEO, REPORT, CANDIDATES, MARKUPS, STRUCTURED_REPORT, SCANS, BATCH_SETTINGS)


def refuse_earlier_results(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; give a folder as --out")
    if any((folder / name).exists() for name in _ALL):
        raise UserError(f"{folder} holds earlier results, which are never overwritten; choose another --out")


def create_dated_folder(parent: Path) -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for attempt in itertools.count(1):
        folder = parent / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder
