"""One source, shared out among the patients who follow each other at a scanner."""

import dataclasses

import numpy as np

from models.boxes import Pixels
from models.processing import Region, preprocess
from realtime.records import Frame
from realtime.scan_area import find_scan_area
from realtime.sources.protocol import Frames, Source, dropped_by
from realtime.tracking.freeze import is_repeat

COMPARED_SIDE = 224


class Feed:
    """Each call of `frames` is one patient's turn: it takes up the source where the last left off, at time 0."""

    def __init__(self, source: Source) -> None:
        self.info = source.info
        self.paused = False  # a live source's frames are then thrown away; a file just waits for its reader
        self.handed_over = False  # whether the last turn was ended for another patient
        self.withholding = False  # whether the screen still shows the picture that it did at the handover
        self.dropped = 0  # since this turn's first frame
        self._source, self._frames = source, source.frames()
        self._hand_over = False

    def hand_over(self) -> None:
        self._hand_over = True

    def frames(self) -> Frames:
        leftover = _Leftover() if self.handed_over and self.info.live else None
        self._hand_over = self.handed_over = False
        start: tuple[float, int] | None = None
        try:
            for frame in self._frames:
                start_s, dropped_before = start = start or (frame.time_s, dropped_by(self._source))
                self.dropped = dropped_by(self._source) - dropped_before
                self.withholding = leftover is not None and leftover.is_on(frame)
                if not (self.paused and self.info.live):
                    image = np.zeros_like(frame.image) if self.withholding else frame.image
                    yield dataclasses.replace(frame, image=image, time_s=frame.time_s - start_s)
                if self._hand_over:
                    self.handed_over = True
                    return
        finally:
            if not self.handed_over:
                self._frames.close()

    def close(self) -> None:
        """A turn that was not handed over has released the source itself."""
        if self.handed_over:
            self._frames.close()


class _Leftover:
    """The scan on screen at a handover. If it stays, it is the last patient's frozen picture."""

    def __init__(self) -> None:
        self._gone = False
        self._first: tuple[Region, Pixels] | None = None

    def is_on(self, frame: Frame) -> bool:
        if self._gone or not frame.has_signal:
            return False
        if self._first is None and (area := find_scan_area(frame.image)):
            self._first = area, _picture(frame, area)
        self._gone = self._first is None or not self._repeats(frame, *self._first)
        return not self._gone

    @staticmethod
    def _repeats(frame: Frame, area: Region, first: Pixels) -> bool:
        height, width = frame.image.shape[:2]
        return area.x1 <= width and area.y1 <= height and is_repeat(_picture(frame, area), first)


def _picture(frame: Frame, area: Region) -> Pixels:
    return preprocess(area.crop(frame.image), COMPARED_SIDE)
