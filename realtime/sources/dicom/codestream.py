"""What a compressed frame says of itself, which can differ from what the DICOM header says."""

import struct
from typing import NamedTuple

_JPEG_2000_START, _CODING_STYLE = b"\xff\x4f\xff\x51", 0xFF52
_FRAME_MARKERS = {*range(0xFFC0, 0xFFD0), 0xFFF7} - {0xFFC4, 0xFFC8, 0xFFCC}  # 0xFFF7 is JPEG-LS's
_JFIF, _ADOBE = 0xFFE0, 0xFFEE


class Codestream(NamedTuple):
    start: int  # after any JP2 wrapper
    width: int
    height: int
    transformed: bool  # its markers say that it was encoded from RGB to luma and chroma


def read_codestream(data: bytes) -> Codestream:
    """Raises if it is damaged."""
    if data.startswith(b"\xff\xd8"):
        segments = _segments(data, 2, _FRAME_MARKERS)
        height, width = struct.unpack_from(">xHH", segments[min(segments.keys() & _FRAME_MARKERS)])
        adobe = segments.get(_ADOBE, b"")
        adobe_transformed = adobe.startswith(b"Adobe") and adobe[11:12] == b"\1"
        return Codestream(0, width, height, adobe_transformed or segments.get(_JFIF, b"").startswith(b"JFIF"))
    start = data.index(_JPEG_2000_START)
    segments = _segments(data, start + 2, {_CODING_STYLE})
    x1, y1, x0, y0 = struct.unpack_from(">2x4I", segments[0xFF51])
    return Codestream(start, x1 - x0, y1 - y0, bool(segments[_CODING_STYLE][4]))


def _segments(data: bytes, offset: int, last: set[int]) -> dict[int, bytes]:
    """The first of each marker, up to one of `last`."""
    segments: dict[int, bytes] = {}
    while last.isdisjoint(segments):
        marker, length = struct.unpack_from(">HH", data, offset)
        if marker == 0xFFFF:  # a fill byte
            offset += 1
        elif marker < 0xFF00:
            raise ValueError("there is no marker")
        else:
            segments.setdefault(marker, data[offset + 4 : offset + 2 + length])
            offset += 2 + length
    return segments
