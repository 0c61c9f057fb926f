"""overlay.mp4"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from export.backends.protocol import CODEC_THREADS
from realtime.records import TrackedFrame
from realtime.sinks.overlay import Overlay

TIME_BASE = Fraction(1, 90_000)
MIN_SIDE, MAX_SIDE = 64, 1920
NO_SCAN_SIZE = (960, 720)
NOTHING = np.zeros((1, 1), np.uint8)
MAX_HELD_FRAMES = 60  # encoding more at once would stall a live display


class OverlayVideo:
    """H.264 with the source's timing, cropped to the scan area, and blank where there is none.

    The first scan sets the video's size, so a few blank frames before it are held until then.
    """

    def __init__(self, path: Path, overlay: Overlay) -> None:
        # Fragmented while it is written, so that it survives a power cut; an ordinary MP4 once closed.
        options = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
        self._container = av.open(path, "w", container_options=options)
        self._path, self._overlay = path, overlay
        self._stream: av.VideoStream | None = None
        self._held: list[TrackedFrame] = []
        self._pts, self._whole_bytes = -1, 0

    def write(self, tracked: TrackedFrame) -> None:
        if self._stream is not None:
            self._encode(tracked)
        elif tracked.scan_area is None and len(self._held) < MAX_HELD_FRAMES:
            self._held.append(replace(tracked, frame=replace(tracked.frame, image=NOTHING)))
        else:
            self._start(tracked.scan_area.size if tracked.scan_area else NO_SCAN_SIZE)
            self._encode(tracked)

    def close(self) -> None:
        with self._kept_playable(), self._container:
            if self._stream is None and self._held:
                self._start(NO_SCAN_SIZE)
            if self._stream is not None:
                self._container.mux(self._stream.encode(None))

    def _start(self, size: tuple[int, int]) -> None:
        scale = min(1, MAX_SIDE / max(size))
        width, height = (max(MIN_SIDE, -(-round(side * scale) // 2) * 2) for side in size)  # yuv420p needs even sides
        self._size = width, height
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "60", "threads": str(CODEC_THREADS)}
        self._stream = self._container.add_stream(
            "libx264", 30, options, width=width, height=height, pix_fmt="yuv420p", time_base=TIME_BASE
        )
        for blank in self._held:
            self._encode(blank)

    def _encode(self, tracked: TrackedFrame) -> None:
        assert self._stream is not None
        picture = self._overlay.draw(tracked, tracked.scan_area, self._size)
        planes = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        self._pts = max(self._pts + 1, round(tracked.frame.time_s / TIME_BASE))
        frame.pts, frame.time_base = self._pts, TIME_BASE
        with self._kept_playable():
            self._container.mux(self._stream.encode(frame))

    @contextmanager
    def _kept_playable(self) -> Iterator[None]:
        """When the disk fills, cut off the half-written fragment, at which a player would fail."""
        try:
            yield
        except av.FFmpegError as error:
            if self._path.exists():
                os.truncate(self._path, self._whole_bytes)
            raise OSError(error.errno, error.strerror) from error
        self._whole_bytes = self._path.stat().st_size if self._path.exists() else 0
