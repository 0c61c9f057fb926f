"""One connection to a live source. A thread receives, and whoever asks for a picture decodes."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from typing import NamedTuple

import av

from models.boxes import Pixels
from realtime.sources.decoding import Decoder

STALL_TIMEOUT_S = 5.0  # without data for this long, a connection is made anew
CLOSE_TIMEOUT_S = 0.5  # a stalled read in FFmpeg cannot be interrupted: its thread is left to time out
CATCH_UP_S = 0.2  # the longest that one call decodes a backlog
MAX_LAG_S = 0.5  # an older picture is not shown while newer ones wait
SHORT_BACKLOG = 8  # packets; cheaper to decode than to risk the artefacts of skipping them
MAX_BACKLOG = 600  # for senders that mark no key frames
OPENING_BURST_S = 0.2  # what FFmpeg read while it studied a stream arrives at once, and is not counted as dropped


class Arrival(NamedTuple):
    content: av.Packet | av.VideoFrame
    decoder: Decoder
    arrived_s: float


class Picture(NamedTuple):
    image: Pixels
    captured_s: float  # when its own packet arrived
    arrived_s: float  # when the packet that completed it did, which is later if the codec reorders frames


Arrivals = Generator[Arrival]


class Connection:
    def __init__(self, receive: Callable[[threading.Event], Arrivals]) -> None:
        """`receive` raises when the source fails, and returns once its event is set."""
        self.opened_s: float | None = None  # when the first packet arrived
        self.dropped = 0  # frames that a newer one overtook
        self._fault: BaseException | None = None
        self._backlog: deque[Arrival] = deque()
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._receive, args=[receive], name="nodulescope-receive", daemon=True)
        self._thread.start()

    def newest(self, timeout_s: float, max_age_s: float) -> Picture | None:
        """None if no fresh picture came. The connection's fault is raised after its last picture."""
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or self._fault, timeout_s)
            if self._fault and not self._backlog:
                raise self._fault
        newest, deadline_s = None, time.perf_counter() + CATCH_UP_S
        while time.perf_counter() < deadline_s and (arrival := self._next()):
            for frame in _decoded(arrival):
                if newest:
                    self._count_dropped(arrival, 1)
                newest = frame, arrival
        if newest is None:
            return None
        frame, arrival = newest
        if time.perf_counter() - arrival.arrived_s > (MAX_LAG_S if self._backlog else max_age_s):
            self._count_dropped(arrival, 1)
            return None
        captured_s = frame.opaque if isinstance(frame.opaque, float) else arrival.arrived_s
        return Picture(arrival.decoder.picture(frame), captured_s, arrival.arrived_s)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _next(self) -> Arrival | None:
        with self._changed:
            return self._backlog.popleft() if self._backlog else None

    def _count_dropped(self, newer: Arrival, count: int) -> None:
        with self._changed:
            if self.opened_s and newer.arrived_s > self.opened_s + OPENING_BURST_S:
                self.dropped += count

    def _receive(self, receive: Callable[[threading.Event], Arrivals]) -> None:
        try:
            for arrival in receive(self._closed):
                with self._changed:
                    self.opened_s = self.opened_s or arrival.arrived_s
                    if _supersedes(arrival, len(self._backlog)):
                        self._count_dropped(arrival, len(self._backlog))
                        self._backlog.clear()
                    self._backlog.append(arrival)
                    self._changed.notify()
        except BaseException as fault:
            with self._changed:
                self._fault = fault
                self._changed.notify()


def _supersedes(arrival: Arrival, waiting: int) -> bool:
    """Whether the packets that wait before it need not be decoded."""
    is_key = isinstance(arrival.content, av.Packet) and arrival.content.is_keyframe
    return arrival.decoder.frames_stand_alone or waiting >= (SHORT_BACKLOG if is_key else MAX_BACKLOG)


def _decoded(arrival: Arrival) -> list[av.VideoFrame]:
    content, codec = arrival.content, arrival.decoder.codec
    if isinstance(content, av.VideoFrame):
        return [content]
    assert codec
    codec.copy_opaque, content.opaque = True, arrival.arrived_s  # the stamp follows its frame through reordering
    with contextlib.suppress(av.FFmpegError):  # one garbled frame must not end an exam
        return codec.decode(content)
    return []
