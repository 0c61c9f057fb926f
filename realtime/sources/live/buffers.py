"""Streaming from a node: the kernel's buffers as FFmpeg's frames and packets.

FFmpeg's own V4L2 input will not do: its read cannot time out, and it tells of neither fields nor signal changes.
"""

import ctypes
import mmap
import time
from contextlib import ExitStack
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from realtime.sources.decoding import Decoder
from realtime.sources.display import Fields
from realtime.sources.live import v4l2
from realtime.sources.live.connection import Arrival
from realtime.sources.live.modes import CODECS, FORMATS, Mode
from realtime.sources.live.node import ONE_FIELD_BUFFERS, Node, picture_size

BUFFER_COUNT = 4
STACKED_FIELDS = (v4l2.FIELD_SEQ_TB, v4l2.FIELD_SEQ_BT)
FIELDS = {
    **dict.fromkeys((v4l2.FIELD_INTERLACED, v4l2.FIELD_INTERLACED_TB, v4l2.FIELD_INTERLACED_BT), Fields.INTERLEAVED),
    **dict.fromkeys((*ONE_FIELD_BUFFERS, *STACKED_FIELDS), Fields.SINGLE),
}


class Buffers:
    """It streams until `cleanup` and the node are closed."""

    def __init__(self, node: Node, mode: Mode, cleanup: ExitStack) -> None:
        self._node, self._pixels, self._format_name = node, node.set_mode(mode), FORMATS[mode.fourcc]
        codec = av.CodecContext.create(self._format_name, "r") if mode.fourcc in CODECS else None
        fields = Fields.AS_FLAGGED if codec else FIELDS.get(self._pixels.field, Fields.AS_FLAGGED)
        self._decoder = Decoder(cast(av.VideoCodecContext | None, codec), fields, _pixel_aspect(node, self._pixels))
        self._plane = v4l2.Plane()  # every format in use has one
        granted = v4l2.REQBUFS(node.descriptor, BUFFER_COUNT, node.buffer_type, v4l2.MEMORY_MMAP).count
        self._memory = [cleanup.enter_context(self._map(index)) for index in range(granted)]
        v4l2.STREAMON(node.descriptor, node.buffer_type)

    def take(self) -> Arrival | None:
        """The oldest filled buffer, copied so that the driver has it back at once. None if it is of no use."""
        try:
            buffer = self._exchange(v4l2.DQBUF)
        except BlockingIOError:
            return None
        arrived_s, content = time.perf_counter(), self._content(buffer)
        self._exchange(v4l2.QBUF, buffer.index)
        return None if content is None else Arrival(content, self._decoder, arrived_s)

    def _exchange(self, request: v4l2.Request, index: int = 0) -> Any:
        buffer = v4l2.Buffer(index, self._node.buffer_type, memory=v4l2.MEMORY_MMAP)
        if self._node.multiplanar:
            buffer.m.planes, buffer.length = ctypes.addressof(self._plane), 1
        return request.send(self._node.descriptor, buffer)

    def _map(self, index: int) -> mmap.mmap:
        buffer = self._exchange(v4l2.QUERYBUF, index)
        place = self._plane if self._node.multiplanar else buffer
        length, offset = place.length, place.m.offset
        self._exchange(v4l2.QBUF, index)
        return mmap.mmap(self._node.descriptor, length, offset=offset)

    def _content(self, buffer: Any) -> av.Packet | av.VideoFrame | None:
        start, end = self._plane.data_offset, (self._plane if self._node.multiplanar else buffer).bytesused
        is_second_field = self._pixels.field == v4l2.FIELD_ALTERNATE and buffer.field == v4l2.FIELD_BOTTOM
        if buffer.flags & v4l2.BUF_FLAG_ERROR or end <= start or is_second_field:
            return None
        with memoryview(self._memory[buffer.index])[start:end] as data:
            if self._decoder.codec is None:
                return self._frame(data)
            packet: av.Packet = av.Packet(len(data))  # with the padding that decoders read into
            packet.update(data)
            packet.is_keyframe = bool(buffer.flags & v4l2.BUF_FLAG_KEYFRAME)
            return packet

    def _frame(self, data: memoryview) -> av.VideoFrame | None:
        pixels, start = self._pixels, 0
        stacked = 2 if pixels.field in STACKED_FIELDS else 1
        frame = av.VideoFrame(pixels.width, pixels.height // stacked, self._format_name)
        for index, plane in enumerate(frame.planes):
            interleaved = 2 if index and len(frame.planes) == 2 else 1  # U and V share a plane
            stride = pixels.bytesperline * interleaved * plane.width // pixels.width
            if start + stride * plane.height * stacked > len(data):
                return None
            rows = np.frombuffer(data, np.uint8, stride * plane.height, start).reshape(plane.height, stride)
            shared = min(stride, plane.line_size)  # either side may pad its rows
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, :shared] = rows[:, :shared]
            start += rows.size * stacked
        _describe_colours(frame, pixels)
        return frame


def _describe_colours(frame: av.VideoFrame, pixels: Any) -> None:
    """A field of 0 means the colour space's default. Full range read as limited would clip the faintest echoes."""
    if pixels.quantization == v4l2.QUANTIZATION_FULL_RANGE or (
        not pixels.quantization and pixels.colorspace == v4l2.COLORSPACE_JPEG
    ):
        frame.color_range = ColorRange.JPEG
    if not frame.format.is_rgb and (
        pixels.ycbcr_enc == v4l2.YCBCR_ENC_709 or (not pixels.ycbcr_enc and pixels.colorspace == v4l2.COLORSPACE_REC709)
    ):
        frame.colorspace = Colorspace.ITU709


def _pixel_aspect(node: Node, pixels: Any) -> float | None:
    """Standard-definition television is 4:3. Where a line has 720 samples, 704 of them span that width."""
    (width, height), kind = picture_size(pixels), node.input().capabilities
    if kind & v4l2.IN_CAP_STD or (kind & v4l2.IN_CAP_DV_TIMINGS and (width, height) in ((720, 480), (720, 576))):
        return 4 / 3 * height / (704 if width == 720 else width)
    return None
