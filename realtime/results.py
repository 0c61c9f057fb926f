"""Feeds the sinks, and leaves valid files however the run ends."""

import dataclasses
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from models.bundle import WEIGHTS
from models.documents import write_json
from realtime.findings import save_findings
from realtime.latency import LatencyHistogram
from realtime.outputs import FRAMES, SETUP, SUMMARY, VIDEO
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.sinks.frame_log import FrameLog
from realtime.sinks.overlay import Overlay
from realtime.sinks.pictures import BestFrames
from realtime.sinks.protocol import Sink, Watcher
from realtime.summary import RunSummary, Setup, Status

if TYPE_CHECKING:
    from realtime.ct.scan import Scan

type SaveFindings = Callable[[Path, RunSummary], RunSummary]


class Results:
    def __init__(
        self, folder: Path, pipeline: Pipeline, overlay: Overlay, record: bool, dicom_sr: bool = False
    ) -> None:
        self.folder, self.overlay, self._pipeline, self._record = folder, overlay, pipeline, record
        self._dicom_sr = dicom_sr
        self._latency = LatencyHistogram()
        self._frames = self._no_scan_frames = 0
        self._started_s = self._ended_s = self._paused_s = 0.0

    def note_pause(self) -> None:
        """The frames under way wait it out, which is no latency."""
        self._paused_s = time.perf_counter()

    def consume(self, frames: Iterable[TrackedFrame], watchers: Iterable[Watcher] = ()) -> RunSummary:
        """Show and write every frame, then the table, summary and report: also when an error is raised."""
        return (self._sweep if self._pipeline.source.info.ct else self._exam)(frames, list(watchers))

    def _exam(self, frames: Iterable[TrackedFrame], watchers: list[Watcher]) -> RunSummary:
        card, estimates_malignancy = self._pipeline.detector.bundle.card, self.overlay.malignant_class is not None
        setup = Setup(run=self._summary("interrupted"), card=card, estimates_malignancy=estimates_malignancy)
        log = self._claim_folder()
        write_json(self.folder / SETUP, setup)
        sinks = log, BestFrames(self.folder, self.overlay)
        return self._write(frames, watchers, sinks, partial(save_findings, setup=setup))

    def _sweep(self, frames: Iterable[TrackedFrame], watchers: list[Watcher]) -> RunSummary:
        from realtime.ct.findings import save_findings  # ultrasound starts sooner without
        from realtime.ct.sweep import Sweep

        card = self._pipeline.detector.bundle.card
        sweep = Sweep(cast("Scan", self._pipeline.source), frames, card)
        self.overlay = dataclasses.replace(self.overlay, incomplete=sweep.incomplete)
        save = partial(save_findings, sweep=sweep, card=card, dicom_sr=self._dicom_sr)
        return self._write(sweep.frames(), watchers, [self._claim_folder()], save)

    def _claim_folder(self) -> FrameLog:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FrameLog(self.folder / FRAMES, self.overlay)

    def _write(
        self, frames: Iterable[TrackedFrame], watchers: list[Watcher], sinks: Iterable[Sink], save: SaveFindings
    ) -> RunSummary:
        try:
            with ExitStack() as stack:
                writers = [*watchers, *(stack.enter_context(closing(sink)).write for sink in sinks)]
                if self._record:
                    from realtime.sinks.video import OverlayVideo  # all else works without PyAV

                    writers.append(stack.enter_context(closing(OverlayVideo(self.folder / VIDEO, self.overlay))).write)
                for tracked in frames:
                    for write in writers:
                        write(tracked)
                    self._count(tracked)
        except BaseException as error:
            self._finish(save, self._summary("failed", str(error)))
            raise
        return self._finish(save, self._summary("stopped" if self._pipeline.stopped else "complete"))

    def _count(self, tracked: TrackedFrame) -> None:
        self._started_s, self._ended_s = self._started_s or tracked.frame.captured_s, time.perf_counter()
        if tracked.frame.has_signal and tracked.frame.captured_s > self._paused_s:
            self._latency.add(self._ended_s - tracked.frame.captured_s)
        self._frames += 1
        self._no_scan_frames += tracked.scan_area is None

    def _summary(self, status: Status, error: str | None = None) -> RunSummary:
        info, detector = self._pipeline.source.info, self._pipeline.detector
        return RunSummary(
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
            dropped=None if status == "interrupted" else self._pipeline.dropped,
            fps=round(self._frames / (self._ended_s - self._started_s), 1) if self._frames else 0.0,
            latency_ms=self._latency.percentiles_ms(),
        )

    def _finish(self, save: SaveFindings, summary: RunSummary) -> RunSummary:
        summary = save(self.folder, summary)
        write_json(self.folder / SUMMARY, summary)
        return summary
