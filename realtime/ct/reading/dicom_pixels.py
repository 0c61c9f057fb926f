"""The stored pixels of DICOM slices, in any transfer syntax."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import IO

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels import as_pixel_options, iter_pixels

from realtime.ct.reading.dicom_header import Slice
from realtime.damage import reporting_damage
from realtime.dicom.dataset import read_dataset
from realtime.dicom.decoders import Decoders, Encoded, require_decodable, require_whole_jpeg
from realtime.storage import Storage, StoredFile


def stored_pixels(slices: Iterable[Slice]) -> Generator[tuple[Slice, np.ndarray]]:
    """Each file is read once, so a multi-frame file's slices come together."""
    with closing(_frames(slices)) as frames, closing(Decoders()) as decoders:
        yield from decoders.decode(frames)


def _frames(slices: Iterable[Slice]) -> Generator[tuple[Slice, np.ndarray | Encoded]]:
    by_file: dict[StoredFile, dict[int, Slice]] = {}
    for item in slices:
        by_file.setdefault(item.file, {})[item.frame] = item
    with Storage() as storage:
        for file, wanted in by_file.items():
            with (
                reporting_damage(file.name),
                storage.open(file) as stream,
                closing(_frames_in(file.name, stream, several=max(wanted) > 0)) as frames,
            ):
                for index in range(max(wanted) + 1):
                    frame = next(frames)
                    if index in wanted:
                        yield wanted[index], frame


def _frames_in(name: str, stream: IO[bytes], several: bool) -> Generator[np.ndarray | Encoded]:
    if several:
        syntax = read_dataset(stream, pixels=False).file_meta.TransferSyntaxUID
        stream.seek(0)
        if syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):
            # Streamed, as the file is as large as the volume.
            yield from iter_pixels(stream)  # type: ignore[arg-type]
            return
    dataset = read_dataset(stream, pixels=True)
    uncompressed = dataset.file_meta.TransferSyntaxUID in uid.UncompressedTransferSyntaxes
    yield from iter_pixels(dataset) if uncompressed else _encoded_frames(name, dataset)


def _encoded_frames(name: str, dataset: Dataset) -> Iterator[Encoded]:
    syntax = dataset.file_meta.TransferSyntaxUID
    require_decodable("the scan", syntax, dataset.BitsStored)
    options = as_pixel_options(dataset)
    count, offsets = options["number_of_frames"], options.pop("extended_offsets", None)
    for data in generate_frames(dataset.PixelData, number_of_frames=count, extended_offsets=offsets):
        if syntax != uid.RLELossless:
            require_whole_jpeg(data)
        yield Encoded(name, syntax, data, {**options, "number_of_frames": 1})
