"""Decodes compressed frames in other processes.

GDCM holds the interpreter's lock, so threads do not help; and on a damaged frame it prints, or aborts.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Generator, Iterable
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


class _Decoder:
    """Works on one frame at a time. A damaged one ends it."""

    def __init__(self) -> None:
        self._file_name = ""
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

    def submit(self, frame: Encoded) -> None:
        self._file_name = frame.file_name
        with reporting_damage(self._file_name):
            pickle.dump((frame.syntax, frame.data, frame.options), self._frames)
            self._frames.flush()

    def result(self) -> np.ndarray:
        with reporting_damage(self._file_name):
            pixels = pickle.load(self._results)
            self._printed.seek(0)
            if b"Corrupt JPEG" in self._printed.read():  # libjpeg only warns, and makes up the rest
                raise ValueError("the frame is corrupt")
        return pixels

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._frames, self._results, self._printed):
            with suppress(BrokenPipeError):
                stream.close()


class Decoders:
    """They start with the first compressed frame, and serve file after file until they are closed."""

    def __init__(self, most_frames: int = sys.maxsize) -> None:
        self._count = min(most_frames, MAX_DECODERS)
        self._idle: list[_Decoder] = []

    def decode[K](self, frames: Iterable[tuple[K, Encoded | np.ndarray]]) -> Generator[tuple[K, np.ndarray]]:
        """Compressed frames keep their order, and an error comes after those before it. Arrays pass straight on."""
        busy: deque[tuple[K, _Decoder]] = deque()
        failure: Exception | None = None
        pending = iter(frames)
        try:
            while True:
                try:
                    key, frame = next(pending)
                except Exception as error:
                    failure = None if isinstance(error, StopIteration) else error
                    break
                if not isinstance(frame, Encoded):
                    yield key, frame
                    continue
                if not busy:  # together, as the first submission waits for a start
                    self._idle += [_Decoder() for _ in range(self._count - len(self._idle))]
                finished = [] if self._idle else [self._finish(busy)]
                busy.append((key, self._idle.pop()))
                busy[-1][1].submit(frame)
                yield from finished
            while busy:
                yield self._finish(busy)
        finally:
            for _, decoder in busy:
                decoder.close()
        if failure:
            raise failure

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _finish[K](self, busy: deque[tuple[K, _Decoder]]) -> tuple[K, np.ndarray]:
        key, decoder = busy[0]
        pixels = decoder.result()
        self._idle.append(busy.popleft()[1])
        return key, pixels
