"""What a tab's picture area shows, and its way to the browser."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import cv2
import msgspec

from models.boxes import Pixels

JPEG_QUALITY = 85


class Caption(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The whole state of a stage but its picture, so that any one can be skipped. static/stage.js reads it."""

    text: str = ""
    error: str = ""
    running: bool = False
    progress: float | None = None  # from 0 to 1
    camera: bool = False  # the browser is to send its camera's frames
    live: bool = False
    camera_ms: float | None = None  # when the browser captured the picture, by its own clock
    age_ms: float | None = None  # or else how long ago the server did
    video: str | None = None  # the address of one to play
    slices: str | None = None  # the address of a scan's slices
    slice_count: int = 0
    first_shown: int = 0


@dataclass(frozen=True)
class Scene:
    tab: str
    caption: Caption
    draw: Callable[[], Pixels] | None = None  # called only if the scene is sent

    def encode(self) -> bytes:
        """A line of JSON, and then a JPEG file or nothing."""
        return msgspec.json.encode([self.tab, self.caption]) + b"\n" + (to_jpeg(self.draw()) if self.draw else b"")


class Outbox:
    """Holds each tab's newest scene, so that a slow browser skips some and never falls behind."""

    def __init__(self) -> None:
        self._scenes: dict[str, Scene] = {}
        self._lock = threading.Lock()
        self._wake: Callable[[], object] = lambda: None

    def put(self, scene: Scene) -> None:
        """From any thread. It never waits."""
        with self._lock, suppress(RuntimeError):  # the reader's loop has ended
            self._scenes[scene.tab] = scene
            self._wake()

    async def take(self) -> Scene:
        while True:
            filled, loop = asyncio.Event(), asyncio.get_running_loop()
            with self._lock:
                if self._scenes:
                    return self._scenes.pop(next(iter(self._scenes)))
                self._wake = partial(loop.call_soon_threadsafe, filled.set)
            await filled.wait()


def to_jpeg(picture: Pixels) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
