"""A decoded frame as a screen shows it: progressive, with square pixels, and upright."""

from enum import Enum, auto
from functools import lru_cache

import cv2
import numpy as np
from av import VideoFrame
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from models.boxes import Pixels
from realtime.sources.protocol import check_frame_size

# FFmpeg makes BGR from planar YUV so much faster that it pays to go that way.
PLANAR = {"yuyv422": "yuv422p", "uyvy422": "yuv422p", "yvyu422": "yuv422p", "nv12": "yuv420p", "nv21": "yuv420p"}


class Fields(Enum):
    """What each frame of a source holds."""

    AS_FLAGGED = auto()
    INTERLEAVED = auto()  # two fields, whatever the frame says
    SINGLE = auto()  # one field, at half the picture's height


class Display:
    """Deinterlacing keeps the top field and interpolates the other lines, so it waits for no later frame."""

    def __init__(self, fields: Fields = Fields.AS_FLAGGED) -> None:
        self._fields = fields
        self._to_planar, self._to_bgr = VideoReformatter(), VideoReformatter()
        self._field_filter = lru_cache(maxsize=1)(_field_filter)
        self._matrix = [1, 0, 0, 1]  # kept, since H.264 may state it on key frames only

    def __call__(self, frame: VideoFrame, pixel_aspect: float = 1.0) -> Pixels:
        """BGR. `pixel_aspect` is a pixel's width over its height; as in a browser, a side only ever grows."""
        height = frame.height * (2 if self._fields is Fields.SINGLE else 1)
        size = round(frame.width * max(1, pixel_aspect)), round(height / min(1, pixel_aspect))
        check_frame_size("the video", *size)
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            self._matrix = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].tolist()
        image = self._progressive(frame)[:height]
        if size != (frame.width, height):
            image = np.asarray(cv2.resize(image, size))
        return _upright(image, *self._matrix)

    def _progressive(self, frame: VideoFrame) -> Pixels:
        if self._fields is Fields.SINGLE:
            return _line_doubled(self._bgr(frame))
        if self._fields is Fields.AS_FLAGGED and not frame.interlaced_frame:
            return self._bgr(frame)
        graph = self._field_filter(frame.width, frame.height, frame.format.name)
        graph.vpush(frame)  # before BGR, which would mix the two fields' colours
        return _line_doubled(self._bgr(graph.vpull()))

    def _bgr(self, frame: VideoFrame) -> Pixels:
        if planar := PLANAR.get(frame.format.name):
            frame = self._to_planar.reformat(frame, format=planar, threads=1)
        return np.asarray(self._to_bgr.reformat(frame, format="bgr24", threads=1).to_ndarray(), np.uint8)


def _field_filter(width: int, height: int, pixel_format: str) -> Graph:
    graph = Graph()
    graph.threads = 1
    source = graph.add("buffer", video_size=f"{width}x{height}", pix_fmt=pixel_format, time_base="1")
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    return graph


def _line_doubled(field: Pixels) -> Pixels:
    image = np.empty((2 * len(field), *field.shape[1:]), np.uint8)
    image[::2], image[-1] = field, field[-1]
    if len(field) > 1:
        cv2.addWeighted(field[:-1], 0.5, field[1:], 0.5, 0, dst=image[1:-1:2])
    return image


def _upright(image: Pixels, a: int, b: int, c: int, d: int) -> Pixels:
    """The display matrix shows pixel (x, y) at (ax + cy, bx + dy). It is taken to the nearest quarter turn."""
    across, down = a, d
    if abs(b) + abs(c) > abs(a) + abs(d):
        image, across, down = np.asarray(cv2.transpose(image)), c, b
    if across < 0:
        image = np.asarray(cv2.flip(image, 1))
    if down < 0:
        image = np.asarray(cv2.flip(image, 0))
    return image
