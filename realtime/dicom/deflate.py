"""Reads a deflated data set as it is needed. pydicom would inflate it whole."""

import io
import zlib
from typing import IO, Any

_CHUNK_BYTES = 2**16


class Inflated(io.RawIOBase):
    """The rest of `deflated`. Seeking back starts again, which is cheap within a header."""

    def __init__(self, deflated: IO[bytes]) -> None:
        self._deflated, self._start = deflated, deflated.tell()
        self._rewind()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not (data or self._inflater.eof):
            deflated = self._inflater.unconsumed_tail or self._deflated.read(_CHUNK_BYTES)
            data = self._inflater.decompress(deflated, len(buffer))
            if not deflated:
                break
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position}[whence]
        if target < self._position:
            self._rewind()
        while self._position < target and self.read(min(_CHUNK_BYTES, target - self._position)):
            pass
        return self._position

    def _rewind(self) -> None:
        self._deflated.seek(self._start)
        self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0
