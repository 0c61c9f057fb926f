"""overlay.mp4"""

from array import array
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from models.boxes import Pixels
from realtime.records import TrackedFrame
from realtime.sinks.overlay import Overlay

TIME_BASE = Fraction(1, 90_000)
MIN_SIDE, MAX_SIDE = 64, 1920
NO_SCAN_SIZE = (640, 480)


class OverlayVideo:
    """H.264 with the source's timing, cropped to the scan area, and blank where there is none.

    The first scan sets the video's size, so blank frames before it are written only then.
    """

    def __init__(self, path: Path, overlay: Overlay) -> None:
        # Fragmented while it is written, so that it survives a power cut; an ordinary MP4 once closed.
        options = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
        self._container = av.open(path, "w", container_options=options)
        self._overlay = overlay
        self._stream: av.VideoStream | None = None
        self._blank: TrackedFrame | None = None
        self._blank_times_s = array("d")
        self._pts = -1

    def write(self, tracked: TrackedFrame) -> None:
        if self._stream is None and tracked.scan_area is None:
            self._blank = tracked
            self._blank_times_s.append(tracked.frame.time_s)
            return
        if self._stream is None and tracked.scan_area:
            self._start(tracked.scan_area.size)
        self._encode(self._overlay.draw(tracked, tracked.scan_area, self._size), tracked.frame.time_s)

    def close(self) -> None:
        with self._container:
            if self._stream is None and self._blank:
                self._start(NO_SCAN_SIZE)
            if self._stream is not None:
                self._container.mux(self._stream.encode(None))

    def _start(self, size: tuple[int, int]) -> None:
        scale = min(1, MAX_SIDE / max(size))
        width, height = (max(MIN_SIDE, -(-round(side * scale) // 2) * 2) for side in size)  # yuv420p needs even sides
        self._size = width, height
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "60"}
        self._stream = self._container.add_stream(
            "libx264", 30, options, width=width, height=height, pix_fmt="yuv420p", time_base=TIME_BASE
        )
        if self._blank:
            picture = self._overlay.draw(self._blank, None, self._size)
            for time_s in self._blank_times_s:
                self._encode(picture, time_s)

    def _encode(self, picture: Pixels, time_s: float) -> None:
        assert self._stream is not None
        planes = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        self._pts = max(self._pts + 1, round(time_s / TIME_BASE))
        frame.pts, frame.time_base = self._pts, TIME_BASE
        self._container.mux(self._stream.encode(frame))
