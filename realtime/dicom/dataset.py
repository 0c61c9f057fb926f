"""A DICOM file's header, and the values in it."""

import io
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO, cast

import pydicom
from pydicom import filereader, uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.multival import MultiValue

from realtime.dicom.deflate import Inflated

PIXEL_DATA = 0x7FE00010
ULTRASOUND_CLASSES = (
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    uid.EnhancedUSVolumeStorage,
    "1.2.840.10008.5.1.4.1.1.6",  # the retired forms of the first two
    "1.2.840.10008.5.1.4.1.1.3",
)
Numbers = tuple[float, ...]


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom quotes malformed values, such as a patient's name, in warnings and in its log. It parses on access."""
    log = logging.getLogger("pydicom")

    def drop(_: logging.LogRecord) -> bool:
        return False

    log.addFilter(drop)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.removeFilter(drop)


def read_dataset(stream: IO[bytes], pixels: bool) -> Dataset:
    dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return dataset


def read_to_pixels(stream: IO[bytes]) -> tuple[Dataset, IO[bytes]]:
    """The header, and a stream of what follows it: the Pixel Data element, if there is one."""
    filereader.read_preamble(cast(BinaryIO, stream), force=True)
    meta = filereader.read_dataset(cast(BinaryIO, stream), False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        stream.seek(0)
        return read_dataset(stream, pixels=False), stream
    inflated = io.BufferedReader(Inflated(stream))
    dataset = filereader.read_dataset(inflated, False, True, stop_when=lambda tag, *_: tag == PIXEL_DATA)
    dataset.file_meta = FileMetaDataset(meta)
    return dataset, inflated


def sop_class(dataset: Dataset) -> uid.UID:
    return uid.UID(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")


def modality(dataset: Dataset) -> str:
    """Raises if the header is cut off before it says what it is."""
    found = "US" if sop_class(dataset) in ULTRASOUND_CLASSES else str(dataset.get("Modality") or "")
    if not found and "SeriesInstanceUID" not in dataset and sop_class(dataset) != uid.MediaStorageDirectoryStorage:
        raise ValueError("the header ends early")
    return found


def numbers(value: Any, count: int | None = None) -> Numbers | None:
    """None if it is missing or malformed, or has another count."""
    try:
        parsed = tuple(map(float, value if isinstance(value, MultiValue | list) else [value]))
    except (TypeError, ValueError) as _:
        return None
    return parsed if count in (None, len(parsed)) and all(map(math.isfinite, parsed)) else None


def number(value: Any) -> float | None:
    return parsed[0] if (parsed := numbers(value, 1)) else None
