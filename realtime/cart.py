"""A run as its operator steers it: one source, and a folder of results for each patient."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

from models.card import Sensitivity
from models.errors import UserError
from realtime.detector import Detector
from realtime.outputs import SETUP, SUMMARY, create_dated_folder, create_numbered_folder
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.results import Results
from realtime.scanner.profile import Profile
from realtime.scanner.screen import Screen
from realtime.sinks.overlay import Overlay
from realtime.sinks.pictures import save_snapshot
from realtime.sinks.protocol import Watcher
from realtime.sources.feed import Feed
from realtime.sources.protocol import Source
from realtime.summary import RunSummary


@dataclass(frozen=True, kw_only=True)
class Settings:
    out: Path | None = None  # by default, runs/<date-time>
    record: bool = True
    max_frames: int | None = None
    sensitivity: Sensitivity = "normal"
    profile: Profile | None = None
    malignant_class: int | None = None
    dicom_sr: bool = False


class Exam(NamedTuple):
    folder: Path
    summary: RunSummary


class Cart:
    """Every patient gets a pipeline of their own, so that nothing can carry over to the next."""

    def __init__(self, source: Source, detector: Detector, settings: Settings) -> None:
        self.source, self.settings, self._detector = source, settings, detector
        self.stopped = False
        self.patient = 0  # counts from 1
        self.screen = Screen(settings.profile)
        self._feed = Feed(source)
        self._frames_left = settings.max_frames
        self._pipeline = self._new_pipeline()
        self._results: Results

    def exams(self, watchers: Sequence[Watcher] = (), preview: Watcher = lambda _: None) -> Iterator[Exam]:
        """Run, and give each patient's results as their folder is closed.

        `watchers` see each frame just before it is written, which for CT is once the whole scan has been judged.
        `preview` sees it as it leaves the pipeline.
        """
        with closing(self._feed):
            while exam := self._examine(watchers, preview):
                yield exam
                self._frames_left = self._frames_left and self._frames_left - exam.summary.frames
                if self._frames_left == 0 or not self._feed.handed_over:
                    return
                self.screen = Screen(self.screen.profile)  # the crop and the scale are the scanner's, and stay
                self._pipeline = self._new_pipeline()
                if self.stopped:  # asked last, as a signal may just have stopped the old pipeline
                    return

    @property
    def overlay(self) -> Overlay:
        return self._results.overlay

    @property
    def paused(self) -> bool:
        return self._feed.paused

    @property
    def awaits_new_picture(self) -> bool:
        return self._feed.withholding

    @property
    def sensitivity(self) -> Sensitivity:
        return self._pipeline.tracker.sensitivity

    def toggle_pause(self) -> None:
        self._feed.paused = not self.paused
        self._results.note_pause()

    def step_sensitivity(self, step: int) -> None:
        levels = get_args(Sensitivity)
        if not self._detector.framing.is_ct:
            self._pipeline.tracker.sensitivity = levels[min(max(levels.index(self.sensitivity) + step, 0), 2)]

    def snapshot(self, tracked: TrackedFrame) -> bool:
        """False for a frame with no scan, which is never saved."""
        if tracked.scan_area:
            save_snapshot(self._results.folder, self.overlay, tracked)
        return bool(tracked.scan_area)

    def new_patient(self) -> None:
        self._feed.handed_over = True
        self._feed.paused = False

    def stop(self) -> None:
        """Safe in a signal handler."""
        self.stopped = True
        self._pipeline.stop()
        self._feed.paused = False

    def _new_pipeline(self) -> Pipeline:
        source = self.source if self.source.info.ct else self._feed
        return Pipeline(source, self._detector, self._frames_left, self.settings.sensitivity, self.screen)

    def _examine(self, watchers: Sequence[Watcher], preview: Watcher) -> Exam | None:
        settings = self.settings
        with closing(self._pipeline.pipelined()) as frames:
            first = next(frames, None)  # a source that gives nothing leaves no folder behind
            if first is None:
                return None
            self.patient += 1
            folder, overlay = self._new_folder(), Overlay.of(self.source.info, settings.malignant_class)
            self._results = Results(folder, self._pipeline, overlay, settings.record, settings.dicom_sr)
            shown = self._until_handover(itertools.chain([first], frames), preview)
            try:
                summary = self._results.consume(shown, watchers)
            except (UserError, OSError) as error:
                raise _with_whereabouts(error, folder) from error
            with suppress(UserError):  # what was read ahead, even a fault, comes again for the next patient
                deque(frames, maxlen=0)
            return Exam(folder, summary)

    def _until_handover(self, frames: Iterable[TrackedFrame], preview: Watcher) -> Iterator[TrackedFrame]:
        for tracked in frames:
            preview(tracked)
            yield tracked
            self._feed.mark_shown()
            if self._feed.handed_over:
                return

    def _new_folder(self) -> Path:
        out = self.settings.out
        if out is None:
            return create_dated_folder(Path("runs"))
        return out if self.patient == 1 else create_numbered_folder(out.resolve())  # beside it, never within


def _with_whereabouts(error: UserError | OSError, folder: Path) -> UserError:
    cause = f"cannot write the results: {error.strerror}" if isinstance(error, OSError) else str(error)
    if (folder / SUMMARY).exists():
        return UserError(f"{cause} (the results so far are in {folder})")
    if (folder / SETUP).exists():
        return UserError(f"{cause}; make room, then run: python -m realtime.report {folder}")
    return UserError(f"{cause} ({folder})")
