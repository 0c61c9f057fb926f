"""Decodes compressed frames, several at once.

All but JPEG-LS go to other processes: GDCM holds the interpreter's lock, and on a damaged frame it prints, or aborts.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

from export.backends.protocol import CORES
from models.errors import UserError
from realtime.damage import reporting_damage

MAX_DECODERS = min(4, CORES)
_FRAMES_AHEAD = 2  # a decoder, so that none waits for the reader
_END_OF_JPEG = b"\xff\xd9"  # also of JPEG-LS and JPEG 2000
_PADDING_BYTES = 64


class Encoded(NamedTuple):
    file_name: str
    syntax: str
    data: bytes
    options: dict[str, Any]  # pydicom's, for one frame


def require_decodable(name: str, syntax: uid.UID, bits: int) -> None:
    try:
        plugins = get_decoder(syntax).available_plugins
    except NotImplementedError:
        plugins = ()
    if not plugins or (syntax == uid.JPEGExtended12Bit and bits > 8 and "pylibjpeg" not in plugins):
        method = syntax.name if syntax in uid.AllTransferSyntaxes else "a private transfer syntax"
        raise UserError(f"{name} is compressed as {method}, which is not supported; export it uncompressed")


def require_whole_jpeg(data: bytes) -> None:
    if _END_OF_JPEG not in data.rstrip(b"\0")[-_PADDING_BYTES:]:
        raise ValueError("the frame is cut off")  # codecs would make up the rest


class _Process:
    """Works on one frame at a time. A damaged one ends it."""

    def __init__(self) -> None:
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", Path(__file__).with_name("decoder_process.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # or Ctrl-C would end it mid-frame, which looks like damage
        )
        self._frames, self._results = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def decode(self, frame: Encoded) -> np.ndarray:
        pickle.dump((frame.syntax, frame.data, frame.options), self._frames)
        self._frames.flush()
        pixels = pickle.load(self._results)
        self._printed.seek(0)
        if b"Corrupt JPEG" in self._printed.read():  # libjpeg only warns, and makes up the rest
            raise ValueError("the frame is corrupt")
        return pixels

    def close(self) -> None:
        """Also from another thread, which ends a call of `decode`."""
        self._process.kill()
        self._process.wait()
        for stream in (self._frames, self._results, self._printed):
            with suppress(BrokenPipeError):
                stream.close()


class Decoders:
    """They start as they are needed, and serve file after file until they are closed."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_DECODERS, "nodulescope-decode")
        self._started: list[_Process] = []
        self._idle: list[_Process] = []

    def decode[K](self, frames: Iterable[tuple[K, Encoded | np.ndarray]]) -> Generator[tuple[K, np.ndarray]]:
        """Compressed frames keep their order, and an error comes after those before it. Arrays pass straight on."""
        busy: deque[tuple[K, Future[np.ndarray]]] = deque()

        def finished(leaving: int = 0) -> Iterator[tuple[K, np.ndarray]]:
            while len(busy) > leaving:
                key, pixels = busy.popleft()
                yield key, pixels.result()

        unread = iter(frames)
        while True:
            try:
                key, frame = next(unread)
            except Exception as error:
                yield from finished()
                if isinstance(error, StopIteration):
                    return
                raise
            if isinstance(frame, Encoded):
                busy.append((key, self._threads.submit(self._decoded, frame)))
                yield from finished(leaving=_FRAMES_AHEAD * MAX_DECODERS)
            else:
                yield key, frame

    def close(self) -> None:
        for wait in (False, True):  # first those that a thread may be waiting for, then any that one has just started
            self._threads.shutdown(wait, cancel_futures=True)
            for process in self._started:
                process.close()

    def _decoded(self, frame: Encoded) -> np.ndarray:
        if frame.syntax in uid.JPEGLSTransferSyntaxes:
            from realtime.dicom.jpeg_ls import decode_jpeg_ls

            with reporting_damage(frame.file_name):
                return decode_jpeg_ls(frame.data, frame.options)
        try:
            process = self._idle.pop()
        except IndexError:
            self._started.append(process := _Process())
        try:
            with reporting_damage(frame.file_name):
                pixels = process.decode(frame)
        except UserError:
            process.close()
            raise
        self._idle.append(process)
        return pixels
