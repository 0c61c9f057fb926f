"""One file's frames, as they are displayed."""

import logging
from contextlib import closing
from dataclasses import replace
from itertools import accumulate, repeat
from typing import IO

import cv2
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset

from models.boxes import Pixels
from realtime.dicom.dataset import number, quietly, read_to_pixels
from realtime.dicom.decoders import Decoders
from realtime.records import Frame
from realtime.sources.dicom.codecs import Codec
from realtime.sources.dicom.colours import shading
from realtime.sources.dicom.geometry import calibration, display_size
from realtime.sources.dicom.pixel_data import enter_pixel_data
from realtime.sources.dicom.timing import frame_intervals_s
from realtime.sources.protocol import Frames, check_frame_size

STILL_INTERVAL_S = 1.0
FEWEST_UNTIMED_FRAMES_OF_A_LOOP = 10  # fewer are too brief to track, and more likely pages
ASSUMED_FPS = 30


def frame_count(dataset: Dataset) -> int:
    return max(1, int(number(dataset.get("NumberOfFrames")) or 1))


class UltrasoundFile:
    """On a damaged file, this and `frames` raise nearly anything."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        with quietly():
            dataset, self._stream = read_to_pixels(stream)
            self._name, self._count = name, frame_count(dataset)
            self._stored_size, self._size = (dataset.Columns, dataset.Rows), display_size(dataset)
            check_frame_size(name, *self._size)
            self._calibration, self._intervals_s = calibration(dataset), frame_intervals_s(dataset)
            self._codec = None
            if dataset.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes:
                enter_pixel_data(dataset, self._stream)
            else:
                self._codec = Codec(name, dataset, self._stream)
                self._shade = shading(dataset) if dataset.SamplesPerPixel == 1 else np.asarray

    def frames(self, decoders: Decoders) -> Frames:
        """Timed from 0, and unnamed."""
        return self._pictures(self._codec, decoders) if self._codec else self._video()

    def _pictures(self, codec: Codec, decoders: Decoders) -> Frames:
        still = self._count < (2 if self._intervals_s else FEWEST_UNTIMED_FRAMES_OF_A_LOOP)
        if not (still or self._intervals_s):
            logging.getLogger(__name__).warning("%s has no timing; taking it as %d fps", self._name, ASSUMED_FPS)
        times_s = accumulate(self._intervals_s or repeat(STILL_INTERVAL_S if still else 1 / ASSUMED_FPS), initial=0.0)
        count = 0
        with closing(codec.frames(self._count, decoders)) as frames:
            for pixels in frames:
                image = self._squared(self._shade(pixels))
                yield Frame(image, next(times_s), still=still, calibration=self._calibration)
                count += 1
        if count < self._count:
            raise ValueError("frames are missing")

    def _video(self) -> Frames:
        """The header's timing comes first, since a bare H.264 stream may have none."""
        from realtime.sources.dicom.video import video_frames  # PyAV is slow to load

        times_s = accumulate(self._intervals_s or (), initial=0.0)
        with closing(video_frames(self._stream)) as frames:
            for frame in frames:
                frame = replace(frame, time_s=next(times_s, frame.time_s), still=frame.still and self._count == 1)
                if frame.image.shape[1::-1] in (self._stored_size, self._size):  # or the header is not about it
                    frame = replace(frame, image=self._squared(frame.image), calibration=self._calibration)
                yield frame

    def _squared(self, image: Pixels) -> Pixels:
        return image if image.shape[1::-1] == self._size else np.asarray(cv2.resize(image, self._size))
