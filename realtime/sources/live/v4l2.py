"""The part of Linux's video interface that capture needs, with the names of <linux/videodev2.h>."""

import ctypes
import errno
import fcntl
import itertools
import select
from collections.abc import Iterator
from ctypes import Structure, Union, c_char, c_long, c_void_p
from ctypes import c_uint8 as u8
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from typing import Any, NamedTuple

CAP_VIDEO_CAPTURE, CAP_VIDEO_CAPTURE_MPLANE, CAP_STREAMING = 0x1, 0x1000, 0x4000000
BUF_TYPE_VIDEO_CAPTURE, BUF_TYPE_VIDEO_CAPTURE_MPLANE = 1, 9
BUF_FLAG_KEYFRAME, BUF_FLAG_ERROR = 0x8, 0x40
MEMORY_MMAP = 1
FRMSIZE_TYPE_DISCRETE = FRMIVAL_TYPE_DISCRETE = 1
IN_CAP_DV_TIMINGS, IN_CAP_STD = 0x2, 0x4
IN_ST_NO_POWER, IN_ST_NO_SIGNAL, IN_ST_NO_H_LOCK, IN_ST_NO_SYNC = 0x1, 0x2, 0x100, 0x10000
STD_525_60 = 0xF900
FIELD_NONE, FIELD_TOP, FIELD_BOTTOM, FIELD_INTERLACED, FIELD_SEQ_TB, FIELD_SEQ_BT = range(1, 7)
FIELD_ALTERNATE, FIELD_INTERLACED_TB, FIELD_INTERLACED_BT = range(7, 10)
COLORSPACE_REC709, COLORSPACE_JPEG = 3, 7
YCBCR_ENC_709 = 2
QUANTIZATION_FULL_RANGE = 1
EVENT_SOURCE_CHANGE = 5

UNSUPPORTED = (errno.ENOTTY, errno.EINVAL, errno.ENODATA)


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, u32) for name in names.split()]


class Capability(Structure):
    _fields_ = (
        ("driver", c_char * 16),
        ("card", c_char * 32),
        ("bus_info", c_char * 32),
        *_words("version capabilities device_caps"),
        ("reserved", u32 * 3),
    )


class Input(Structure):
    _fields_ = (
        ("index", u32),
        ("name", c_char * 32),
        *_words("type audioset tuner"),
        ("std", u64),
        *_words("status capabilities"),
        ("reserved", u32 * 3),
    )


class Fmtdesc(Structure):
    _fields_ = (*_words("index type flags"), ("description", c_char * 32), ("pixelformat", u32), ("rest", u32 * 4))


class Frmsizeenum(Structure):
    # `discrete` is a width and a height; a range fills it with the least, most and step of each.
    _fields_ = (*_words("index pixel_format type"), ("discrete", u32 * 6), ("reserved", u32 * 2))


class Frmivalenum(Structure):
    # `discrete` is a fraction of a second; a range fills it with the least, the most and the step.
    _fields_ = (*_words("index pixel_format width height type"), ("discrete", u32 * 6), ("reserved", u32 * 2))


class PixFormat(Structure):
    _fields_ = _words(
        "width height pixelformat field bytesperline sizeimage colorspace priv flags ycbcr_enc quantization xfer_func"
    )


class PixFormatMplane(Structure):
    _fields_ = (
        *_words("width height pixelformat field colorspace"),
        *_words("sizeimage bytesperline"),
        ("rest", u32 * 38),  # of the first plane
        ("num_planes", u8),
        ("flags", u8),
        ("ycbcr_enc", u8),
        ("quantization", u8),
        ("reserved", u8 * 8),
    )


class _AnyFormat(Union):
    _fields_ = (("pix", PixFormat), ("pix_mp", PixFormatMplane), ("raw_data", u8 * 200), ("alignment", c_void_p))


class Format(Structure):
    _fields_ = (("type", u32), ("fmt", _AnyFormat))


class Streamparm(Structure):
    _fields_ = (*_words("type capability capturemode"), ("timeperframe", u32 * 2), ("rest", u32 * 46))


class DvTimings(Structure):
    _pack_, _layout_ = 1, "ms"
    _fields_ = (
        *_words("type width height interlaced polarities"),
        ("pixelclock", u64),
        ("horizontal_blanking", u32 * 3),
        ("vertical_blanking", u32 * 3),
        ("second_field_blanking", u32 * 3),
        ("rest", u32 * 17),
    )


class Requestbuffers(Structure):
    _fields_ = _words("count type memory capabilities rest")


class _Location(Union):
    _fields_ = (("offset", u32), ("planes", c_void_p))


class Plane(Structure):
    _fields_ = (*_words("bytesused length"), ("m", _Location), ("data_offset", u32), ("reserved", u32 * 11))


class Buffer(Structure):
    _fields_ = (
        *_words("index type bytesused flags field"),
        ("timestamp", c_long * 2),
        ("timecode", u32 * 4),
        *_words("sequence memory"),
        ("m", _Location),
        *_words("length reserved2 request_fd"),
    )


class EventSubscription(Structure):
    _fields_ = (*_words("type id flags"), ("reserved", u32 * 5))


class Request(NamedTuple):
    direction: int
    number: int
    argument: Any  # a ctypes type

    @property
    def code(self) -> int:
        return self.direction << 30 | ctypes.sizeof(self.argument) << 16 | ord("V") << 8 | self.number

    def __call__(self, descriptor: int, *values: Any, **fields: Any) -> Any:
        """The argument, made of `values` and `fields`, as the driver leaves it."""
        return self.send(descriptor, self.argument(*values, **fields))

    def send(self, descriptor: int, argument: Any) -> Any:
        fcntl.ioctl(descriptor, self.code, argument)
        return argument

    def if_supported(self, descriptor: int, *values: Any, **fields: Any) -> Any:
        """None where the driver has no such request, or no such entry."""
        try:
            return self(descriptor, *values, **fields)
        except OSError as error:
            if error.errno not in UNSUPPORTED:
                raise
            return None

    def entries(self, descriptor: int, **fields: Any) -> Iterator[Any]:
        return itertools.takewhile(
            bool, (self.if_supported(descriptor, index, **fields) for index in itertools.count())
        )


_WRITE, _READ, _BOTH = 1, 2, 3
QUERYCAP = Request(_READ, 0, Capability)
ENUM_FMT = Request(_BOTH, 2, Fmtdesc)
G_FMT = Request(_BOTH, 4, Format)
S_FMT = Request(_BOTH, 5, Format)
REQBUFS = Request(_BOTH, 8, Requestbuffers)
QUERYBUF = Request(_BOTH, 9, Buffer)
QBUF = Request(_BOTH, 15, Buffer)
DQBUF = Request(_BOTH, 17, Buffer)
STREAMON = Request(_WRITE, 18, u32)
G_PARM = Request(_BOTH, 21, Streamparm)
S_PARM = Request(_BOTH, 22, Streamparm)
G_STD = Request(_READ, 23, u64)
S_STD = Request(_WRITE, 24, u64)
ENUMINPUT = Request(_BOTH, 26, Input)
G_INPUT = Request(_READ, 38, u32)
S_INPUT = Request(_BOTH, 39, u32)
QUERYSTD = Request(_READ, 63, u64)
TRY_FMT = Request(_BOTH, 64, Format)
ENUM_FRAMESIZES = Request(_BOTH, 74, Frmsizeenum)
ENUM_FRAMEINTERVALS = Request(_BOTH, 75, Frmivalenum)
S_DV_TIMINGS = Request(_BOTH, 87, DvTimings)
G_DV_TIMINGS = Request(_BOTH, 88, DvTimings)
SUBSCRIBE_EVENT = Request(_WRITE, 90, EventSubscription)
QUERY_DV_TIMINGS = Request(_READ, 99, DvTimings)


def wait(descriptor: int, timeout_s: float) -> int:
    """POLLIN for a filled buffer, POLLPRI for an event, POLLERR for a fault, or 0."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN | select.POLLPRI)
    return sum(events for _, events in poller.poll(timeout_s * 1000))
