"""The phantom's sweep as files of any size and length. A long one repeats it, so it is encoded only once."""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from realtime.sources.phantom import FPS, FRAME_COUNT, Phantom

Size = tuple[int, int]
ENCODERS = {  # at about the bit rates of a USB grabber and of a network encoder
    "mjpeg": ("mjpeg", "yuvj422p", {"qmin": "4", "qmax": "4"}),
    "h264": ("libx264", "yuv420p", {"preset": "veryfast", "tune": "zerolatency", "b": "8M", "g": "30"}),
}
BANNER_COLOUR = (90, 50, 20)  # BGR; scanners' screens are not all grey


def screens(size: Size, count: int = FRAME_COUNT) -> Iterator[np.ndarray]:
    phantom = Phantom()
    for index in range(count):
        screen = np.asarray(cv2.cvtColor(phantom.screen(index), cv2.COLOR_GRAY2BGR), np.uint8)
        screen[:44] |= np.array(BANNER_COLOUR, np.uint8)
        yield cv2.resize(screen, size)


def add_stream(container: av.container.OutputContainer, codec: str, size: Size, fps: int = FPS) -> av.VideoStream:
    encoder, pixel_format, options = ENCODERS[codec]
    stream = container.add_stream(encoder, fps, options, width=size[0], height=size[1], pix_fmt=pixel_format)
    assert isinstance(stream, av.VideoStream)
    return stream


def write_video(path: Path, frames: int, size: Size, codec: str = "h264") -> None:
    with av.open(path, "w", "mov") as container:
        stream = add_stream(container, codec, size)
        pictures = (av.VideoFrame.from_ndarray(screen, "bgr24") for screen in screens(size, min(frames, FRAME_COUNT)))
        packets = [packet for picture in itertools.chain(pictures, [None]) for packet in stream.encode(picture)]
        for index, original in zip(range(frames), itertools.cycle(packets), strict=False):
            packet = av.Packet(bytes(original))
            packet.stream, packet.is_keyframe = stream, original.is_keyframe
            packet.time_base, packet.pts, packet.dts, packet.duration = Fraction(1, FPS), index, index, 1
            container.mux(packet)


def write_dicom_loop(path: Path, frames: int, size: Size) -> None:
    """Baseline JPEG, as most scanners export."""
    loop = Dataset()
    loop.file_meta = FileMetaDataset()
    loop.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    loop.SOPClassUID, loop.SOPInstanceUID = uid.UltrasoundMultiFrameImageStorage, uid.generate_uid()
    loop.Modality, loop.NumberOfFrames, loop.FrameTime = "US", frames, round(1000 / FPS, 3)
    loop.Columns, loop.Rows = size
    loop.SamplesPerPixel, loop.PlanarConfiguration, loop.PhotometricInterpretation = 3, 0, "YBR_FULL_422"
    loop.BitsAllocated, loop.BitsStored, loop.HighBit, loop.PixelRepresentation = 8, 8, 7, 0
    loop.PixelData = encapsulate(list(itertools.islice(itertools.cycle(_jpegs(size)), frames)))
    loop.save_as(path, enforce_file_format=True)


def write_pictures(path: Path, frames: int, size: Size) -> None:
    path.mkdir()
    for index, jpeg in zip(range(frames), itertools.cycle(_jpegs(size)), strict=False):
        (path / f"{index}.jpg").write_bytes(jpeg)


@cache
def _jpegs(size: Size) -> list[bytes]:
    return [cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes() for screen in screens(size)]
