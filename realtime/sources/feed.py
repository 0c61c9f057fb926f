"""One source, shared out among the patients who follow each other at a scanner."""

import dataclasses
from collections import deque

import numpy as np

from models.boxes import Pixels
from models.errors import UserError
from models.processing import Region, preprocess
from realtime.records import Frame
from realtime.scanner.scan_area import find_scan_area
from realtime.sources.protocol import Frames, Source
from realtime.tracking.freeze import FREEZE_S, is_repeat

COMPARED_SIDE = 224


class Feed(Source):
    """Each call of `frames` is one patient's turn: it takes up the source where the last left off, at time 0."""

    def __init__(self, source: Source) -> None:
        self.info = source.info
        self.paused = False  # a live source's frames are then thrown away; a file just waits for its reader
        self.handed_over = False  # set to end this turn for another patient
        self.withholding = False  # whether the screen still shows the picture that it did at the handover
        self.dropped = 0  # since this turn's first frame
        self._source, self._frames = source, source.frames()
        # What the next turn starts with: all that was read ahead of the screen or, if live, the newest.
        self._unshown: deque[Frame] = deque(maxlen=1 if self.info.live else None)
        self._fault: UserError | None = None
        self._in_turn = False

    def mark_shown(self) -> None:
        """Call for each frame that has gone to this turn's patient."""
        if self._unshown and not self.info.live:
            self._unshown.popleft()

    def frames(self) -> Frames:
        leftover = _Leftover() if self.handed_over and self.info.live else None
        self.handed_over, self._in_turn = False, True
        start: tuple[float, int] | None = None
        try:
            for frame in self._remaining():
                if self.handed_over:
                    return
                self.withholding = leftover is not None and leftover.is_on(frame)
                if self.withholding and leftover and leftover.may_be_live(frame):
                    continue
                start_s, dropped_before = start = start or (frame.time_s, self._source.dropped)
                self.dropped = self._source.dropped - dropped_before
                if not (self.paused and self.info.live):
                    image = np.zeros_like(frame.image) if self.withholding else frame.image
                    yield dataclasses.replace(frame, image=image, time_s=frame.time_s - start_s)
        finally:
            self._in_turn = False
            if not self.handed_over:
                self._frames.close()

    def close(self) -> None:
        """A turn that is stalled in a read releases the source itself."""
        self.handed_over = False
        if not self._in_turn:
            self._frames.close()

    def _remaining(self) -> Frames:
        yield from list(self._unshown)
        try:
            for frame in self._frames:
                self._unshown.append(frame)
                yield frame
        except UserError as fault:
            self._fault = fault
        if self._fault:  # in every turn that gets this far, since an earlier one may only have read ahead to it
            raise self._fault


class _Leftover:
    """The first scan after a handover. If it stays, it is the last patient's frozen picture."""

    def __init__(self) -> None:
        self._gone = False
        self._first: tuple[Region, Pixels] | None = None
        self._first_s = 0.0

    def is_on(self, frame: Frame) -> bool:
        if self._gone or not frame.has_signal:
            return False
        if self._first and self._repeats(frame, *self._first):
            return True
        if (area := find_scan_area(frame.image)) is None:
            return False  # it may yet come back from behind a menu, or a grabber's colour bars
        self._gone, self._first = self._first is not None, (area, _picture(frame, area))
        self._first_s = frame.time_s
        return not self._gone

    def may_be_live(self, frame: Frame) -> bool:
        """Whether it is too soon to tell. Such frames belong to neither patient."""
        return frame.time_s - self._first_s < FREEZE_S

    @staticmethod
    def _repeats(frame: Frame, area: Region, first: Pixels) -> bool:
        height, width = frame.image.shape[:2]
        return area.x1 <= width and area.y1 <= height and is_repeat(_picture(frame, area), first)


def _picture(frame: Frame, area: Region) -> Pixels:
    return preprocess(area.crop(frame.image), COMPARED_SIDE)
