"""The browser's camera, as a live source. Its frames are never written to disk."""

import io
import math
import struct
import time
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image

from models.boxes import Pixels
from models.errors import UserError
from realtime.channel import Channel
from realtime.records import Frame
from realtime.sources.protocol import Frames, Source, SourceInfo

STAMP = struct.Struct("<d")  # the browser's clock in milliseconds, which precedes each JPEG file
MAX_SIDE = 1920


class BrowserCamera(Source):
    info = SourceInfo("the browser's camera", "browser camera", live=True)

    def __init__(self) -> None:
        self._arrivals = Channel[tuple[bytes, float]](1, keep_newest=True)

    def receive(self, message: bytes) -> None:
        """It never waits. A frame that is overtaken is not even decoded."""
        self._arrivals.put((message, time.perf_counter()))

    def close(self) -> None:
        self._arrivals.close()

    def frames(self) -> Frames:
        """On the browser's clock, so that it can tell each picture's lag."""
        last_ms = -math.inf
        for message, arrived_s in self._arrivals:
            stamp_ms, image = _decode(message)
            if last_ms < stamp_ms < math.inf:
                last_ms = stamp_ms
                yield Frame(image, stamp_ms / 1000, captured_s=arrived_s)


def _decode(message: bytes) -> tuple[float, Pixels]:
    jpeg, image = message[STAMP.size :], None
    with suppress(OSError, Image.DecompressionBombError), Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as header:
        if max(header.size) <= MAX_SIDE:
            image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise UserError("the camera sent a picture that cannot be read; start it again")
    return STAMP.unpack_from(message)[0], np.asarray(image)
