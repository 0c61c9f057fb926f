"""The frame-pipelined loop: capture → prepare → infer → track, each in threads of its own.

Whoever iterates over the result is the output stage. The heavy work of every stage happens in
libraries that release the GIL, so the stages really overlap.
"""

import itertools
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from models.boxes import Pixels
from models.card import Sensitivity
from models.processing import NetworkOutput, Region
from realtime.calibration import size_mm
from realtime.channel import Channel
from realtime.detector import Detector
from realtime.memory import keep_freed_frames
from realtime.records import Frame, TrackedFrame
from realtime.scanner.doppler import shows_doppler
from realtime.scanner.screen import Screen
from realtime.sources.protocol import Source
from realtime.tracking.protocol import Observation, Tracker, Verdict
from realtime.tracking.stills import StillsTracker
from realtime.tracking.video import VideoTracker

FILE_QUEUE_FRAMES = 4  # evens out slow frames; live sources queue one, since waiting is lag
CANDIDATE_SHARE = 0.6  # of the threshold; in a CT volume, weaker boxes are not worth judging in 3-D
STOP_TIMEOUT_S = 2.0  # a read from a stalled device cannot be interrupted, only abandoned


class Prepared(NamedTuple):
    frame: Frame
    area: Region | None
    picture: Pixels | None = None
    doppler: bool = False


class Inferred(NamedTuple):
    prepared: Prepared
    output: NetworkOutput | None


class Pipeline:
    """One pass over a source."""

    def __init__(
        self,
        source: Source,
        detector: Detector,
        max_frames: int | None = None,
        sensitivity: Sensitivity = "normal",
        screen: Screen | None = None,
    ) -> None:
        self.source, self.detector, self._max_frames = source, detector, max_frames
        self.stopped = False  # whether it ended before its source did
        info, thresholds = source.info, detector.bundle.card.thresholds
        self._framing = framing = detector.framing
        if info.ct:
            detector.require_ct()
        self._screen = screen or Screen()
        min_score = CANDIDATE_SHARE * thresholds.keep if info.ct else thresholds.show
        self.tracker: Tracker = StillsTracker(min_score) if framing.is_ct else VideoTracker(thresholds, sensitivity)
        self._scene: object = None
        self._indices = itertools.count()
        capacity = 1 if info.live else FILE_QUEUE_FRAMES
        # A file's batches are always full, so that its results never depend on timing.
        self._batch_size = batch_size = 1 if info.live else detector.backend.batch_size
        self._captured = Channel[Frame](capacity, keep_newest=info.live)
        self._prepared = Channel[Prepared](max(capacity, batch_size), keep_newest=info.live)
        self._inferring = Channel[Future[list[Inferred]]](max(1, capacity // batch_size, detector.backend.lanes - 1))
        self._tracked = Channel[TrackedFrame](capacity)
        self._next_turn = threading.Lock()

    @property
    def dropped(self) -> int:
        """Frames of a live source that a newer one overtook."""
        return self.source.dropped + self._captured.dropped + self._prepared.dropped

    def stop(self) -> None:
        """Capture no more, and finish the frames under way. Safe in a signal handler."""
        self.stopped = True
        self._captured.close()

    def sequential(self) -> Generator[TrackedFrame]:
        """The same stages, one after another: what pipelining is measured against."""
        with closing(self.source.frames()) as frames:
            for frame in itertools.islice(frames, self._max_frames):
                yield from map(self._track, self._infer([self._prepare(frame)]))

    def pipelined(self) -> Generator[TrackedFrame]:
        """Frames in order. A stage's error is raised after the frames that came before it."""
        keep_freed_frames()
        lanes = range(self.detector.backend.lanes)
        threads = [
            _start("capture", self._capture, self._captured),
            _start("prepare", lambda: _forward(map(self._prepare, self._captured), self._prepared), self._prepared),
            *(_start(f"infer-{lane}", self._infer_in_turn, self._inferring) for lane in lanes),
            _start("track", self._track_in_order, self._tracked),
        ]
        try:
            for tracked in self._tracked:
                yield tracked
                if tracked.index + 1 == self._max_frames:
                    self.stopped = self._max_frames != self.source.info.frame_count
                    return
        finally:
            channels: tuple[Channel[Any], ...] = (self._captured, self._prepared, self._inferring, self._tracked)
            for channel in channels:
                channel.close()
            threads[0].join(STOP_TIMEOUT_S)
            for thread in threads[1:]:
                thread.join()

    def _capture(self) -> None:
        with closing(self.source.frames()) as frames:
            _forward(frames, self._captured)

    def _prepare(self, frame: Frame) -> Prepared:
        if self._framing.is_ct:
            return self._prepare_slice(frame)
        if not frame.has_signal or (area := self._screen.area(frame)) is None:
            return Prepared(frame, None)
        frame = replace(frame, calibration=self._screen.calibration(frame, area))
        scan = area.crop(frame.image)
        return Prepared(frame, area, self._framing.prepare(scan, Region.whole(scan)), shows_doppler(scan))

    def _prepare_slice(self, frame: Frame) -> Prepared:
        area = frame.area or self._framing.find_area(frame.image)
        if area is None or (frame.mask is not None and not frame.mask.any()):
            return Prepared(frame, area)
        return Prepared(frame, area, self._framing.prepare(frame.examined, area, frame.pixel_mm))

    def _infer(self, batch: list[Prepared]) -> list[Inferred]:
        pictures = [prepared.picture for prepared in batch if prepared.picture is not None]
        outputs = iter(self.detector.backend.batch(pictures) if pictures else ())
        return [Inferred(prepared, None if prepared.picture is None else next(outputs)) for prepared in batch]

    def _infer_in_turn(self) -> None:
        """One lane. It takes frames only when free, and books their place in the order at once."""
        while True:
            result = Future[list[Inferred]]()
            with self._next_turn:
                batch = self._prepared.take(self._batch_size)
                if not batch or not self._inferring.put(result):
                    return
            try:
                result.set_result(self._infer(batch))
            except BaseException as error:
                result.set_exception(error)

    def _track_in_order(self) -> None:
        _forward((self._track(inferred) for batch in self._inferring for inferred in batch.result()), self._tracked)

    def _track(self, inferred: Inferred) -> TrackedFrame:
        (frame, area, picture, doppler), output = inferred
        scene = frame.name, frame.image.shape[:2]
        if area is None or scene != self._scene:
            self.tracker.reset()
        self._scene, sensitivity, verdict = scene, self.tracker.sensitivity, Verdict()
        if area is not None and picture is not None and output is not None:
            view = self._framing.view(area, frame.pixel_mm)
            found = self.detector.interpret(output, view, self.tracker.min_score)
            verdict = self.tracker.update(Observation(found, frame.time_s, picture, view, frame.still))
        nodules = tuple(replace(nodule, size_mm=size_mm(nodule.box, frame.calibration)) for nodule in verdict.nodules)
        return TrackedFrame(next(self._indices), frame, area, nodules, verdict.frozen, doppler, sensitivity)


def _forward[T](items: Iterable[T], channel: Channel[T]) -> None:
    for item in items:
        if not channel.put(item):
            return


def _start(name: str, work: Callable[[], None], outbox: Channel[Any]) -> threading.Thread:
    """Run a stage. However it ends, the next stage learns of it through `outbox`."""

    def run() -> None:
        try:
            work()
        except BaseException as error:
            outbox.close(error)
        else:
            outbox.close()

    thread = threading.Thread(target=run, name=f"nodulescope-{name}", daemon=True)
    thread.start()
    return thread
