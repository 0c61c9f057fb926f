"""What the Ultrasound and CT tabs share: a source that is watched while a run's files are written."""

import csv
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from demo.stage import Caption
from demo.visits import Run
from models.boxes import Pixels
from models.documents import read_document, write_json
from models.errors import UserError
from realtime.cart import Cart
from realtime.outputs import CANDIDATES, FRAMES, MARKUPS, REPORT, SUMMARY, TABLE, VIDEO
from realtime.records import TrackedFrame
from realtime.sinks.protocol import Watcher
from realtime.sources.protocol import SourceInfo
from realtime.summary import RunSummary

PREVIEW_INTERVAL_S = 0.05  # drawing more would only slow the run
DOWNLOADS = {
    REPORT: "Report",
    TABLE: "Nodules",
    VIDEO: "Video",
    CANDIDATES: "Candidates",
    MARKUPS: "3D Slicer",
    FRAMES: "Boxes",
    SUMMARY: "Summary",
}


class Findings(NamedTuple):
    rows: list[dict[str, str]]  # of the run's own table, so that the page and the download agree
    downloads: dict[str, str]
    url: str


def record(run: Run, cart: Cart, draw: Callable[[TrackedFrame], Pixels], watcher: Watcher) -> RunSummary:
    """A source that fails part of the way keeps its results, and the summary holds the error."""
    run.on_stop(cart.stop)
    try:
        exams = list(cart.exams([watcher], _Preview(run, cart.source.info, draw).show))
    except UserError as error:
        if (run.folder / SUMMARY).exists():
            return _failure_without_paths(run)
        if cart.patient and error.__cause__:  # without the cart's advice about a folder that no visitor can reach
            raise error.__cause__ from None
        raise
    if not exams:
        raise UserError("the run ended before its first frame")
    return exams[0].summary


def findings(run: Run) -> Findings:
    with (run.folder / TABLE).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    downloads = {name: title for name, title in DOWNLOADS.items() if (run.folder / name).exists()}
    return Findings(rows, downloads, run.url)


def _failure_without_paths(run: Run) -> RunSummary:
    """The visitor can download the summary, so it is written again."""
    summary = read_document(run.folder / SUMMARY, RunSummary, "run it again")
    summary = replace(summary, error=run.visit.without_paths(summary.error or ""))
    write_json(run.folder / SUMMARY, summary)
    return summary


@dataclass
class _Preview:
    run: Run
    info: SourceInfo
    draw: Callable[[TrackedFrame], Pixels]
    due_s: float = 0.0

    def show(self, tracked: TrackedFrame) -> None:
        count, total = tracked.index + 1, self.info.frame_count
        if (now_s := time.monotonic()) >= self.due_s or count == total:
            self.due_s = now_s + PREVIEW_INTERVAL_S
            text = f"Examining {'slice' if self.info.ct else 'frame'} {count}{f' of {total}' if total else ''}"
            caption = Caption(text=text, running=True, progress=count / total if total else None)
            self.run.show(caption, partial(self.draw, tracked))
