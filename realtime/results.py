"""A run's folder: feeds the sinks, and leaves valid files however the run ends."""

import itertools
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path

from models.bundle import WEIGHTS
from models.documents import write_json
from models.errors import UserError
from realtime.latency import LatencyHistogram
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.sinks.frame_log import FrameLog
from realtime.sinks.overlay import Overlay
from realtime.sinks.protocol import Sink
from realtime.sinks.report import write_report
from realtime.sinks.sightings import Sightings
from realtime.sinks.table import write_table
from realtime.summary import RunSummary, Status

FRAMES, TABLE, SUMMARY, VIDEO, REPORT = "frames.jsonl", "nodules.csv", "run.json", "overlay.mp4", "report.html"


def refuse_earlier_results(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; give a folder as --out")
    if any((folder / name).exists() for name in (FRAMES, TABLE, SUMMARY, VIDEO, REPORT)):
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


class Results:
    def __init__(self, folder: Path, pipeline: Pipeline, overlay: Overlay, record: bool) -> None:
        self._folder, self._pipeline, self._overlay, self._record = folder, pipeline, overlay, record
        self._sightings = Sightings(overlay)
        self._latency = LatencyHistogram()
        self._frames = self._no_scan_frames = 0
        self._started_s = self._ended_s = 0.0

    def consume(self, frames: Iterable[TrackedFrame], extra_sinks: Iterable[Sink] = ()) -> RunSummary:
        """Write every frame, then the table, summary and report: also when an error is raised."""
        self._folder.mkdir(parents=True, exist_ok=True)
        log = FrameLog(self._folder / FRAMES)  # first: creating it claims the folder
        try:
            with ExitStack() as stack:
                sinks = [stack.enter_context(closing(sink)) for sink in (*extra_sinks, log, self._sightings)]
                if self._record:
                    from realtime.sinks.video import OverlayVideo  # all else works without PyAV

                    sinks.append(stack.enter_context(closing(OverlayVideo(self._folder / VIDEO, self._overlay))))
                for tracked in frames:
                    for sink in sinks:
                        sink.write(tracked)
                    self._count(tracked)
        except BaseException as error:
            self._finish("failed", str(error))
            raise
        return self._finish("stopped" if self._pipeline.stopped else "complete", None)

    def _count(self, tracked: TrackedFrame) -> None:
        self._started_s, self._ended_s = self._started_s or tracked.frame.captured_s, time.perf_counter()
        self._latency.add(self._ended_s - tracked.frame.captured_s)
        self._frames += 1
        self._no_scan_frames += tracked.scan_area is None

    def _finish(self, status: Status, error: str | None) -> RunSummary:
        info, detector = self._pipeline.source.info, self._pipeline.detector
        summary = RunSummary(
            status=status,
            error=error,
            source=info.name.encode(errors="replace").decode(),
            source_kind=info.kind,
            simulated=info.simulated,
            model=detector.bundle.name,
            weights_sha256=detector.bundle.card.sha256[WEIGHTS],
            backend=detector.backend.name,
            precision=detector.backend.precision,
            frames=self._frames,
            no_scan_frames=self._no_scan_frames,
            dropped=self._pipeline.dropped,
            nodules=len(self._sightings.by_id),
            fps=round(self._frames / (self._ended_s - self._started_s), 1) if self._frames else 0.0,
            latency_ms=self._latency.percentiles_ms(),
        )
        sightings = self._sightings.by_id.values()
        write_json(self._folder / SUMMARY, summary)
        write_table(self._folder / TABLE, sightings, self._overlay)
        write_report(self._folder / REPORT, summary, sightings, detector.bundle.card, self._overlay)
        return summary
