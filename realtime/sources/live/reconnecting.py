"""What keeps a live source going: NO SIGNAL while it is down, and one connection after another."""

import logging
import math
import statistics
import threading
import time
from abc import abstractmethod
from collections import deque
from contextlib import closing

import numpy as np

from models.errors import UserError
from realtime.records import Frame
from realtime.sources.live.connection import STALL_TIMEOUT_S, Arrivals, Connection, Picture
from realtime.sources.protocol import Frames, Source

SIGNAL_TIMEOUT_S = 2.0
MISSED_FRAMES = 3  # a slow source has this many of its intervals, if that is longer
UNDECODABLE_TIMEOUT_S = 15.0  # over the usual gap between key frames, which a new viewer has to wait out
RETRY_S = 0.5
BLANK_INTERVAL_S = 0.2
BLANK_SHAPE = (360, 640, 3)
MIN_STEP_S = 0.001

log = logging.getLogger(__name__)


class NoSignal(Exception):
    """A fault worth waiting out, even before the first picture. Its text is the cause."""


class _Signal:
    """Whether a source is up, and its clock, which is the time of arrival: many senders make their timestamps up."""

    def __init__(self, name: str, expected_at_once: bool) -> None:
        self.ever_seen = False
        self._name, self._lost = name, False
        self._seen_s = time.perf_counter() if expected_at_once else math.inf
        self._intervals_s: deque[float] = deque(maxlen=5)
        self._blank_due_s = 0.0
        self._origin_s: float | None = None
        self._time_s = -math.inf

    @property
    def patience_s(self) -> float:
        interval_s = statistics.median(self._intervals_s or [0])
        return max(SIGNAL_TIMEOUT_S, min(MISSED_FRAMES * interval_s, STALL_TIMEOUT_S))

    @property
    def wait_s(self) -> float:
        """How long a picture may be waited for, before `blank_if_due` is asked again."""
        return max(0.0, self._blank_due_s - time.perf_counter()) if self._lost else BLANK_INTERVAL_S

    def frame(self, picture: Picture) -> Frame:
        if self._lost:
            log.warning("%s has a signal%s", self._name, " again" if self.ever_seen else "")
        if self.ever_seen:
            self._intervals_s.append(picture.arrived_s - self._seen_s)
        self.ever_seen, self._lost, self._seen_s = True, False, picture.arrived_s
        return Frame(picture.image, self._advance(picture.arrived_s), captured_s=picture.captured_s)

    def lose(self, cause: str) -> None:
        if not self._lost:
            log.warning("NO SIGNAL: %s. Waiting for it.", cause)
            self._lost, self._blank_due_s = True, 0.0

    def blank_if_due(self) -> Frames:
        now_s = time.perf_counter()
        if now_s - self._seen_s > self.patience_s:
            self.lose(f"{self._name} sends no pictures")
        if self._lost and now_s >= self._blank_due_s:
            self._blank_due_s = now_s + BLANK_INTERVAL_S
            yield Frame(np.zeros(BLANK_SHAPE, np.uint8), self._advance(now_s), has_signal=False)

    def _advance(self, now_s: float) -> float:
        self._origin_s = self._origin_s or now_s
        self._time_s = max(now_s - self._origin_s, self._time_s + MIN_STEP_S)
        return self._time_s


class LiveSource(Source):
    """It gives its newest picture, and never ends."""

    waits_for_signal = False  # whether silence before the first picture is NO SIGNAL, rather than a mistake

    @abstractmethod
    def _receive(self, closed: threading.Event) -> Arrivals:
        """Connect, and receive until `closed` is set. A failure is `NoSignal` or a `UserError`."""

    def frames(self) -> Frames:
        signal = _Signal(self.info.name, self.waits_for_signal)
        while True:
            try:
                with closing(Connection(self._receive)) as connection:
                    yield from self._follow(connection, signal)
            except (NoSignal, UserError) as fault:
                if isinstance(fault, UserError) and not signal.ever_seen:
                    raise
                signal.lose(str(fault))
            retry_s = time.perf_counter() + RETRY_S
            while (left_s := retry_s - time.perf_counter()) > 0:
                time.sleep(min(left_s, signal.wait_s))
                yield from signal.blank_if_due()

    def _follow(self, connection: Connection, signal: _Signal) -> Frames:
        dropped_before, shown_s = self.dropped, 0.0
        while True:
            picture = connection.newest(signal.wait_s, signal.patience_s)
            self.dropped = dropped_before + connection.dropped
            if picture:
                yield signal.frame(picture)
                shown_s = time.perf_counter()
            elif time.perf_counter() - max(shown_s, connection.opened_s or math.inf) > UNDECODABLE_TIMEOUT_S:
                cause = f"{self.info.name} sends nothing that can be decoded"
                raise NoSignal(cause) if self.waits_for_signal else UserError(f"{cause}; check the sender")
            else:
                yield from signal.blank_if_due()
