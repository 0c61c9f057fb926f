"""What the Ultrasound and CT tabs share: a source that is watched while a run's files are written."""

import csv
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from demo.stage import Caption
from demo.visits import Run
from models.boxes import Pixels
from models.documents import read_document, write_json
from models.errors import UserError
from realtime.outputs import CANDIDATES, FRAMES, MARKUPS, REPORT, SUMMARY, TABLE, VIDEO
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.results import Results
from realtime.sinks.overlay import Overlay
from realtime.sinks.protocol import Watcher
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


def record(
    run: Run, pipeline: Pipeline, draw: Callable[[TrackedFrame], Pixels], watchers: Sequence[Watcher] = ()
) -> RunSummary:
    """A source that fails part of the way keeps its results, and the summary holds the error."""
    run.on_stop(pipeline.stop)
    results = Results(run.folder, pipeline, Overlay.of(pipeline.source.info), record=True)
    with closing(pipeline.pipelined()) as frames:
        if (first := next(frames, None)) is None:
            raise UserError("the run ended before its first frame")
        try:
            return results.consume(_previewed(run, pipeline, draw, itertools.chain([first], frames)), watchers)
        except UserError as error:
            if not (run.folder / SUMMARY).exists():
                raise
            summary = read_document(run.folder / SUMMARY, RunSummary, "run it again")
            summary = replace(summary, error=run.visit.without_paths(str(error)))
            write_json(run.folder / SUMMARY, summary)
            return summary


def findings(run: Run) -> Findings:
    with (run.folder / TABLE).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    downloads = {name: title for name, title in DOWNLOADS.items() if (run.folder / name).exists()}
    return Findings(rows, downloads, run.url)


def _previewed(
    run: Run, pipeline: Pipeline, draw: Callable[[TrackedFrame], Pixels], frames: Iterable[TrackedFrame]
) -> Iterator[TrackedFrame]:
    info, due_s = pipeline.source.info, 0.0
    for count, tracked in enumerate(frames, 1):
        if (now_s := time.monotonic()) >= due_s or count == info.frame_count:
            due_s, total = now_s + PREVIEW_INTERVAL_S, info.frame_count
            text = f"Examining {'slice' if info.ct else 'frame'} {count}{f' of {total}' if total else ''}"
            caption = Caption(text=text, running=True, progress=count / total if total else None)
            run.show(caption, partial(draw, tracked))
        yield tracked
