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
from realtime.latency import LatencyHistogram
from realtime.outputs import FRAMES, SUMMARY, VIDEO
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.sinks.frame_log import FrameLog
from realtime.sinks.overlay import Overlay
from realtime.sinks.protocol import Sink
from realtime.sinks.sightings import Sightings
from realtime.summary import RunSummary, Status

if TYPE_CHECKING:
    from realtime.ct.scan import Scan

type SaveFindings = Callable[[Path, RunSummary], RunSummary]


class Results:
    def __init__(
        self, folder: Path, pipeline: Pipeline, overlay: Overlay, record: bool, dicom_sr: bool = False
    ) -> None:
        self._folder, self._pipeline, self._overlay, self._record = folder, pipeline, overlay, record
        self._dicom_sr = dicom_sr
        self._latency = LatencyHistogram()
        self._frames = self._no_scan_frames = 0
        self._started_s = self._ended_s = 0.0

    def consume(self, frames: Iterable[TrackedFrame], extra_sinks: Iterable[Sink] = ()) -> RunSummary:
        """Write every frame, then the table, summary and report: also when an error is raised."""
        frames, gatherers, save = self._findings(frames)
        self._folder.mkdir(parents=True, exist_ok=True)
        log = FrameLog(self._folder / FRAMES, self._overlay.incomplete)  # first: it claims the folder
        try:
            with ExitStack() as stack:
                sinks = [stack.enter_context(closing(sink)) for sink in (*extra_sinks, log, *gatherers)]
                if self._record:
                    from realtime.sinks.video import OverlayVideo  # all else works without PyAV

                    sinks.append(stack.enter_context(closing(OverlayVideo(self._folder / VIDEO, self._overlay))))
                for tracked in frames:
                    for sink in sinks:
                        sink.write(tracked)
                    self._count(tracked)
        except BaseException as error:
            self._finish(save, "failed", str(error))
            raise
        return self._finish(save, "stopped" if self._pipeline.stopped else "complete", None)

    def _findings(self, frames: Iterable[TrackedFrame]) -> tuple[Iterable[TrackedFrame], list[Sink], SaveFindings]:
        """The frames to show, the sinks that gather their nodules, and what lists those."""
        source, card = self._pipeline.source, self._pipeline.detector.bundle.card
        if not source.info.ct:
            sightings = Sightings(self._overlay)
            return frames, [sightings], partial(sightings.save, card=card)
        from realtime.ct.findings import save_findings  # SciPy is slow to load
        from realtime.ct.sweep import Sweep

        sweep = Sweep(cast("Scan", source), frames, card)
        self._overlay = dataclasses.replace(self._overlay, incomplete=sweep.incomplete)
        return sweep.frames(), [], partial(save_findings, sweep=sweep, card=card, dicom_sr=self._dicom_sr)

    def _count(self, tracked: TrackedFrame) -> None:
        self._started_s, self._ended_s = self._started_s or tracked.frame.captured_s, time.perf_counter()
        self._latency.add(self._ended_s - tracked.frame.captured_s)
        self._frames += 1
        self._no_scan_frames += tracked.scan_area is None

    def _finish(self, save: SaveFindings, status: Status, error: str | None) -> RunSummary:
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
            fps=round(self._frames / (self._ended_s - self._started_s), 1) if self._frames else 0.0,
            latency_ms=self._latency.percentiles_ms(),
        )
        summary = save(self._folder, summary)
        write_json(self._folder / SUMMARY, summary)
        return summary
