"""An open /dev/videoN: what it is, what its input carries, and the modes that it offers."""

import errno
import os
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from models.errors import UserError
from realtime.sources.live import v4l2
from realtime.sources.live.modes import FORMATS, TARGET_FPS, Mode, Size, Wish
from realtime.sources.live.reconnecting import NoSignal

DEV, SYSFS = Path("/dev"), Path("/sys/class/video4linux")
COMMON_SIZES = ((1920, 1080), (1280, 720), (640, 480))  # tried where a device takes any size in a range
INPUT_IS_DOWN = v4l2.IN_ST_NO_POWER | v4l2.IN_ST_NO_SIGNAL | v4l2.IN_ST_NO_H_LOCK | v4l2.IN_ST_NO_SYNC
NO_TIMINGS = {errno.ENOLINK: "no", errno.ENOLCK: "an unsteady", errno.ERANGE: "an unsupported"}
FORBIDDEN = "may not be opened by this user; join the `video` group and log in again"
FAULTS = {
    errno.EBUSY: "is busy; close the program that is using it",
    errno.EACCES: FORBIDDEN,
    errno.EPERM: FORBIDDEN,
    errno.ENOTTY: "is not a video capture device; see `python -m realtime.devices`",
    errno.ENOSPC: "lacks USB bandwidth; give it a port of its own, or a smaller --mode",
}
ONE_FIELD_BUFFERS = (v4l2.FIELD_TOP, v4l2.FIELD_BOTTOM, v4l2.FIELD_ALTERNATE)


class NotForCapture(UserError):
    """Most grabbers also have a node for metadata, and a computer may have codecs and outputs."""


class Identity(NamedTuple):
    model: str
    serial: str
    position: str  # among the nodes of one card
    port: str


def node_paths() -> list[Path]:
    return sorted(DEV.glob("video[0-9]*"), key=lambda path: (len(path.name), path.name))


def explained(path: Path, error: OSError) -> UserError:
    fault = FAULTS.get(error.errno or 0, f"gives no video ({error.strerror}); check its cables")
    return UserError(f"{path} {fault}")


class Node:
    """The system's errors pass through as `OSError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            about = v4l2.QUERYCAP(self.descriptor)
            captures = about.device_caps & (v4l2.CAP_VIDEO_CAPTURE | v4l2.CAP_VIDEO_CAPTURE_MPLANE)
            if not (captures and about.device_caps & v4l2.CAP_STREAMING):
                raise NotForCapture(f"{path} carries metadata or output, not video; see `python -m realtime.devices`")
            model, port = (text.decode(errors="replace") for text in (about.card, about.bus_info))
            self.identity = Identity(model, self._attribute("device/../serial"), self._attribute("index"), port)
        except BaseException:
            self.close()
            raise
        self.multiplanar = not captures & v4l2.CAP_VIDEO_CAPTURE
        self.buffer_type = v4l2.BUF_TYPE_VIDEO_CAPTURE_MPLANE if self.multiplanar else v4l2.BUF_TYPE_VIDEO_CAPTURE

    def close(self) -> None:
        os.close(self.descriptor)

    def input(self) -> Any:
        """The selected input. A driver without inputs gets a blank one."""
        index = v4l2.G_INPUT.if_supported(self.descriptor)
        return (index is not None and v4l2.ENUMINPUT.if_supported(self.descriptor, index.value)) or v4l2.Input()

    def require_signal(self) -> None:
        if self.input().status & INPUT_IS_DOWN:
            raise NoSignal(f"{self.path} has no signal at its input")

    def modes(self, wish: Wish) -> list[Mode]:
        """Those that can be decoded. An HDMI or TV input is first set to its signal, which fixes size and rate."""
        signal = self._lock_on_timings() or self._lock_on_standard()
        self.require_signal()
        listed = v4l2.ENUM_FMT.entries(self.descriptor, type=self.buffer_type)
        fourccs = [code for entry in listed if (code := fourcc_text(entry.pixelformat)) in FORMATS]
        if not fourccs:
            raise UserError(f"{self.path} has no pixel format that can be decoded; use a grabber with YUYV or MJPEG")
        if signal:
            return [Mode(self._nearest_size(signal[0], code), signal[1], code) for code in fourccs]
        sizes = [(size, code) for code in fourccs for size in self._sizes(code, wish.size)]
        return [Mode(size, fps, code) for size, code in sizes for fps in self._rates(size, code, wish.fps)]

    def set_mode(self, mode: Mode) -> Any:
        """The pixel format that the driver settles on."""
        pixels = self._fit(v4l2.S_FMT, mode.size, mode.fourcc)
        if fourcc_text(pixels.pixelformat) != mode.fourcc:
            raise UserError(f"{self.path} lists {mode} but does not take it; choose another with --mode")
        if mode.fps:
            interval = mode.fps.denominator, mode.fps.numerator
            v4l2.S_PARM.if_supported(self.descriptor, type=self.buffer_type, timeperframe=interval)
        return pixels

    def _attribute(self, name: str) -> str:
        path = SYSFS / self.path.resolve().name / name
        return path.read_text(errors="replace").strip() if path.exists() else ""

    def _lock_on_timings(self) -> tuple[Size, Fraction | None] | None:
        if not self.input().capabilities & v4l2.IN_CAP_DV_TIMINGS:
            return None
        try:
            timings = v4l2.QUERY_DV_TIMINGS.if_supported(self.descriptor)
        except OSError as error:
            if error.errno not in NO_TIMINGS:
                raise
            raise NoSignal(f"{self.path} has {NO_TIMINGS[error.errno]} signal at its input") from error
        if timings is None:
            return None
        if bytes(timings) != bytes(v4l2.G_DV_TIMINGS.if_supported(self.descriptor) or b""):
            v4l2.S_DV_TIMINGS.send(self.descriptor, timings)
        columns = timings.width + sum(timings.horizontal_blanking)
        lines = timings.height + sum(timings.vertical_blanking)
        lines += sum(timings.second_field_blanking) if timings.interlaced else 0
        fps = Fraction(timings.pixelclock, columns * lines or 1).limit_denominator(1001)
        return (timings.width, timings.height), fps or None

    def _lock_on_standard(self) -> tuple[Size, Fraction] | None:
        standard = v4l2.G_STD.if_supported(self.descriptor) if self.input().capabilities & v4l2.IN_CAP_STD else None
        if standard is None:
            return None
        sensed = v4l2.QUERYSTD.if_supported(self.descriptor)  # every standard that the signal may be
        if sensed is not None and not sensed.value:
            raise NoSignal(f"{self.path} has no signal at its input")
        if sensed is not None and not sensed.value & standard.value:
            v4l2.S_STD.send(self.descriptor, sensed)
            standard = v4l2.G_STD(self.descriptor)
        return ((720, 480), Fraction(30000, 1001)) if standard.value & v4l2.STD_525_60 else ((720, 576), Fraction(25))

    def _format(self, request: v4l2.Request, size: Size = (0, 0), fourcc: str = "") -> Any:
        whole = v4l2.Format(self.buffer_type)
        pixels = whole.fmt.pix_mp if self.multiplanar else whole.fmt.pix
        pixels.width, pixels.height, pixels.pixelformat = *size, fourcc_number(fourcc)
        request.send(self.descriptor, whole)
        return pixels

    def _fit(self, request: v4l2.Request, size: Size, fourcc: str) -> Any:
        pixels = self._format(request, size, fourcc)
        if pixels.field in ONE_FIELD_BUFFERS:  # so the height is a field's
            return self._format(request, (size[0], size[1] // 2), fourcc)
        return pixels

    def _nearest_size(self, size: Size, fourcc: str) -> Size:
        try:
            return picture_size(self._fit(v4l2.TRY_FMT, size, fourcc))
        except OSError as error:
            if error.errno not in v4l2.UNSUPPORTED:
                raise
            return picture_size(self._format(v4l2.G_FMT))

    def _sizes(self, fourcc: str, wished: Size | None) -> list[Size]:
        entries = list(v4l2.ENUM_FRAMESIZES.entries(self.descriptor, pixel_format=fourcc_number(fourcc)))
        if entries and entries[0].type == v4l2.FRMSIZE_TYPE_DISCRETE:
            return [(entry.discrete[0], entry.discrete[1]) for entry in entries]
        # A range, or no list at all: the driver rounds each size to one that it has.
        tried = [picture_size(self._format(v4l2.G_FMT)), *COMMON_SIZES, *([wished] if wished else [])]
        return list(dict.fromkeys(self._nearest_size(size, fourcc) for size in tried))

    def _rates(self, size: Size, fourcc: str, wished: float | None) -> list[Fraction | None]:
        asked = {"pixel_format": fourcc_number(fourcc), "width": size[0], "height": size[1]}
        entries = list(v4l2.ENUM_FRAMEINTERVALS.entries(self.descriptor, **asked))
        if not entries:
            current = v4l2.G_PARM.if_supported(self.descriptor, type=self.buffer_type)
            return [_rate(*current.timeperframe) if current else None]
        if entries[0].type == v4l2.FRMIVAL_TYPE_DISCRETE:
            return [_rate(*entry.discrete[:2]) for entry in entries]
        fastest, slowest = _rate(*entries[0].discrete[:2]), _rate(*entries[0].discrete[2:4])
        tried = Fraction(TARGET_FPS), Fraction(wished or TARGET_FPS).limit_denominator(1001)
        return [*dict.fromkeys([fastest, *(fps for fps in tried if (slowest or 0) <= fps <= (fastest or fps))])]


def picture_size(pixels: Any) -> Size:
    return pixels.width, pixels.height * (2 if pixels.field in ONE_FIELD_BUFFERS else 1)


def fourcc_text(number: int) -> str:
    return number.to_bytes(4, "little").decode("latin-1")


def fourcc_number(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def _rate(seconds: int, frames: int) -> Fraction | None:
    return Fraction(frames, seconds) if seconds and frames else None
