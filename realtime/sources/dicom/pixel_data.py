"""Splits the Pixel Data element into frames as it is read.

pydicom looks at all of it first, so it gives none of a cut-off file's frames, and unpacks a zipped file twice.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from pydicom.dataset import Dataset
from pydicom.encaps import generate_fragments

from realtime.dicom.dataset import PIXEL_DATA

_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")  # JPEG or JPEG-LS, JPEG 2000, JP2
_CHUNK_BYTES = 2**20


def enter_pixel_data(dataset: Dataset, stream: IO[bytes]) -> tuple[str, int]:
    """Moves on to the element's value, and gives its VR and length. Raises if it is not next."""
    implicit, little_endian = dataset.original_encoding
    layout = struct.Struct(("<" if little_endian else ">") + ("HH0sI" if implicit else "HH2s2xI"))
    group, element, vr, length = layout.unpack(stream.read(layout.size))
    if group << 16 | element != PIXEL_DATA:
        raise ValueError("there are no pixels")
    return vr.decode("latin-1"), length


def fragments(stream: IO[bytes]) -> Iterator[bytes]:
    """As far as they can be read."""
    with suppress(ValueError):
        items = generate_fragments(stream)
        next(items, None)  # the table of offsets, which is often empty or wrong
        yield from filter(None, items)


def jpeg_frames(stream: IO[bytes]) -> Iterator[bytes]:
    """Of any of the JPEG family, whose frames may each span several fragments. The last may be cut off."""
    parts: list[bytes] = []
    for fragment in fragments(stream):
        if parts and fragment.startswith(_FRAME_STARTS):
            yield b"".join(parts)
            parts.clear()
        parts.append(fragment)
    yield b"".join(parts)


def copy_video(stream: IO[bytes], target: IO[bytes]) -> bool:
    """In pieces, as one fragment may hold all of it. Whether it is whole."""
    is_offset_table = True
    while (tag := stream.read(4)) == _ITEM:
        remaining = int.from_bytes(stream.read(4), "little")
        while chunk := stream.read(min(remaining, _CHUNK_BYTES)):
            remaining -= len(chunk)
            if not is_offset_table:
                target.write(chunk)
        is_offset_table = False
    return tag == _END_OF_ITEMS
