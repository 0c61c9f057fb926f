"""The stored pixels of DICOM slices, in any transfer syntax."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import IO, Any, NamedTuple

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels import as_pixel_options, get_decoder, iter_pixels

from models.errors import UserError
from realtime.ct.reading.decoders import MAX_DECODERS, Decoder
from realtime.ct.reading.dicom_header import Slice, read_dataset
from realtime.ct.reading.storage import Storage, StoredFile
from realtime.ct.reading.voxels import reporting_damage

_END_OF_JPEG = b"\xff\xd9"  # also of JPEG-LS and JPEG 2000
_PADDING_BYTES = 64


class _Encoded(NamedTuple):
    syntax: str
    data: bytes
    options: dict[str, Any]


def stored_pixels(slices: Iterable[Slice]) -> Generator[tuple[Slice, np.ndarray]]:
    """Each file is read once, so a multi-frame file's slices come together."""
    with ExitStack() as stack:
        busy: deque[tuple[Slice, Decoder]] = deque()
        idle: list[Decoder] = []
        for item, frame in stack.enter_context(closing(_frames(slices))):
            if not isinstance(frame, _Encoded):
                yield item, frame
                continue
            if not busy and not idle:  # together, as the first submission waits for a start
                idle = [stack.enter_context(closing(Decoder())) for _ in range(MAX_DECODERS)]
            done, decoder = (None, idle.pop()) if idle else busy.popleft()
            finished = [_finish(done, decoder)] if done else []
            with reporting_damage(item.file.name):
                decoder.submit(*frame)
            busy.append((item, decoder))
            yield from finished
        yield from (_finish(*work) for work in busy)


def _finish(item: Slice, decoder: Decoder) -> tuple[Slice, np.ndarray]:
    with reporting_damage(item.file.name):
        return item, decoder.result()


def _frames(slices: Iterable[Slice]) -> Generator[tuple[Slice, np.ndarray | _Encoded]]:
    by_file: dict[StoredFile, dict[int, Slice]] = {}
    for item in slices:
        by_file.setdefault(item.file, {})[item.frame] = item
    with Storage() as storage:
        for file, wanted in by_file.items():
            with (
                reporting_damage(file.name),
                storage.open(file) as stream,
                closing(_frames_in(stream, several=max(wanted) > 0)) as frames,
            ):
                for index in range(max(wanted) + 1):
                    frame = next(frames)
                    if index in wanted:
                        yield wanted[index], frame


def _frames_in(stream: IO[bytes], several: bool) -> Generator[np.ndarray | _Encoded]:
    if several:
        syntax = read_dataset(stream, pixels=False).file_meta.TransferSyntaxUID
        stream.seek(0)
        if syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):
            # Streamed, as the file is as large as the volume.
            yield from iter_pixels(stream)  # type: ignore[arg-type]
            return
    dataset = read_dataset(stream, pixels=True)
    uncompressed = dataset.file_meta.TransferSyntaxUID in uid.UncompressedTransferSyntaxes
    yield from iter_pixels(dataset) if uncompressed else _encoded_frames(dataset)


def _encoded_frames(dataset: Dataset) -> Iterator[_Encoded]:
    syntax = dataset.file_meta.TransferSyntaxUID
    if not _is_decodable(syntax, dataset.BitsStored):
        name = syntax.name if syntax in uid.AllTransferSyntaxes else "a private transfer syntax"
        raise UserError(f"the scan is compressed as {name}, which is not supported; export it uncompressed")
    options = as_pixel_options(dataset)
    count, offsets = options["number_of_frames"], options.pop("extended_offsets", None)
    for data in generate_frames(dataset.PixelData, number_of_frames=count, extended_offsets=offsets):
        if syntax != uid.RLELossless and _END_OF_JPEG not in data.rstrip(b"\0")[-_PADDING_BYTES:]:
            raise ValueError("the frame is cut off")  # codecs would make up the rest
        yield _Encoded(syntax, data, {**options, "number_of_frames": 1})


def _is_decodable(syntax: uid.UID, bits: int) -> bool:
    try:
        plugins = get_decoder(syntax).available_plugins
    except NotImplementedError:
        return False
    return "pylibjpeg" in plugins if syntax == uid.JPEGExtended12Bit and bits > 8 else bool(plugins)
