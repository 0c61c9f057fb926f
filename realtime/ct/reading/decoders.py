"""Decodes compressed frames in other processes.

GDCM holds the interpreter's lock, so threads do not help; and on a damaged frame it prints, or aborts.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from export.backends.protocol import CORES

MAX_DECODERS = min(4, CORES)


class Decoder:
    """Works on one frame at a time. A damaged one ends it."""

    def __init__(self) -> None:
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", Path(__file__).with_name("decoder_process.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        self._frames, self._results = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def submit(self, syntax: str, encoded: bytes, options: dict[str, Any]) -> None:
        pickle.dump((syntax, encoded, options), self._frames)
        self._frames.flush()

    def result(self) -> np.ndarray:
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
