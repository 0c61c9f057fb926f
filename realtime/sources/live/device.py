"""A V4L2 capture device."""

import contextlib
import errno
import logging
import select
import threading
import time
from pathlib import Path

from models.errors import UserError
from realtime.sources.live import v4l2
from realtime.sources.live.buffers import Buffers
from realtime.sources.live.connection import STALL_TIMEOUT_S, Arrivals
from realtime.sources.live.modes import Mode, Wish, best_mode, parse_mode, summarise
from realtime.sources.live.node import Identity, Node, explained, node_paths
from realtime.sources.live.reconnecting import LiveSource, NoSignal
from realtime.sources.protocol import SourceInfo

POLL_S = 0.1  # how soon a silent device is released
INPUT_CHECK_S = 0.5  # many grabbers go on sending noise or their last picture

log = logging.getLogger(__name__)


class Device(LiveSource):
    waits_for_signal = True

    def __init__(self, path: Path, mode: str | None = None) -> None:
        """`mode` is like `1920x1080@30:mjpeg`. The best is taken for any part that it leaves out."""
        self.info = SourceInfo(str(path), "capture device", live=True)
        self.mode = mode  # in full, once there is a signal
        self._path, self._typed_mode, self._wish = path, mode, parse_mode(mode)
        self._input_index: int | None = None  # once it has given a picture
        self._announced = ""
        try:
            with contextlib.closing(Node(path)) as node, contextlib.suppress(NoSignal):
                self._identity = node.identity
                self.mode = str(self._choose_mode(node))
        except OSError as error:
            raise explained(path, error) from error
        # Cheap grabbers share a serial number, so it only tells of one that has no twin.
        twins = [path for path in node_paths() if _same_but_for_port(_identity_at(path), self._identity)]
        self._may_change_port = bool(self._identity.serial) and len(twins) <= 1

    def _receive(self, closed: threading.Event) -> Arrivals:
        try:
            with contextlib.closing(self._reopen()) as node, contextlib.ExitStack() as cleanup:
                if self._input_index not in (None, node.input().index):  # replugging selects the first
                    v4l2.S_INPUT(node.descriptor, self._input_index)
                mode, input_index = self._choose_mode(node), node.input().index
                buffers = Buffers(node, mode, cleanup)
                v4l2.SUBSCRIBE_EVENT.if_supported(node.descriptor, v4l2.EVENT_SOURCE_CHANGE, input_index)
                self._announce(node, mode)
                for arrival in _arrivals(node, buffers, closed):
                    self._input_index = input_index
                    yield arrival
        except OSError as error:
            if error.errno == errno.ENODEV:
                raise NoSignal(f"{self._path} is unplugged") from error
            raise explained(self._path, error) from error

    def _reopen(self) -> Node:
        """A replugged device may have another number, and another device may have taken its old one."""
        for path in (self._path, *node_paths()):
            with contextlib.suppress(OSError, UserError):
                node = Node(path)
                if self._is_mine(node.identity):
                    self._path = path
                    return node
                node.close()
        raise NoSignal(f"{self._path} is unplugged")

    def _is_mine(self, identity: Identity) -> bool:
        return identity == self._identity or (self._may_change_port and _same_but_for_port(identity, self._identity))

    def _choose_mode(self, node: Node) -> Mode:
        modes = node.modes(self._wish)
        mode = best_mode(modes, self._wish)
        if mode is None and self._input_index is not None:  # the signal has changed, and the exam goes on
            mode = best_mode(modes, Wish(fourccs=self._wish.fourccs)) or best_mode(modes, Wish())
        if mode is None:
            raise UserError(f"{node.path} has no mode {self._typed_mode}; choose from {'  '.join(summarise(modes))}")
        return mode

    def _announce(self, node: Node, mode: Mode) -> None:
        self.mode = str(mode)
        instead = "" if self._wish.allows(mode) else f", as it no longer has {self._typed_mode}"
        if (news := f"{node.path} ({node.identity.model}) captures in mode {mode}{instead}") != self._announced:
            log.warning("%s", news)
            self._announced = news


def _arrivals(node: Node, buffers: Buffers, closed: threading.Event) -> Arrivals:
    heard_s = checked_s = time.perf_counter()
    while not closed.is_set():
        events, now_s = v4l2.wait(node.descriptor, POLL_S), time.perf_counter()
        if events & ~select.POLLIN:
            node.require_signal()  # which also fails if it is unplugged
            raise NoSignal(f"{node.path} {'failed' if events & select.POLLERR else 'has a new signal at its input'}")
        if events and (arrival := buffers.take()):
            heard_s = now_s
            yield arrival
        elif now_s - heard_s > STALL_TIMEOUT_S:
            raise NoSignal(f"{node.path} sends no pictures")
        if now_s - checked_s > INPUT_CHECK_S:
            checked_s = now_s
            node.require_signal()


def _identity_at(path: Path) -> Identity | None:
    with contextlib.suppress(OSError, UserError), contextlib.closing(Node(path)) as node:
        return node.identity
    return None


def _same_but_for_port(one: Identity | None, other: Identity) -> bool:
    return one is not None and one._replace(port=other.port) == other
