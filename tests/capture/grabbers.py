"""Simulated V4L2 drivers. They answer ioctls on ordinary files, which can be mapped as a device's buffers are."""

import errno
import os
import select
import time
from pathlib import Path

import cv2
import numpy as np

from realtime.sources.live import v4l2
from realtime.sources.live.node import fourcc_number, fourcc_text

REQUESTS = {request.code: name for name, request in vars(v4l2).items() if isinstance(request, v4l2.Request)}
ROW_PADDING = 32
BUFFER_BYTES = 1920 * 1080 * 3


def fault(number):
    return OSError(number, os.strerror(number))


class Grabber:
    """A USB one. It shows `level`, and in an interlaced mode the bottom field is black."""

    def __init__(self, modes=None, port="usb-1", serial="", level=200):
        self.modes = modes or {"YUYV": {(64, 48): [30]}}
        self.port, self.serial, self.level = port, serial, level
        self.capabilities, self.input_kind = v4l2.CAP_VIDEO_CAPTURE | v4l2.CAP_STREAMING, 0
        self.size, self.fourcc, self.fps, self.field = (64, 48), "YUYV", None, v4l2.FIELD_NONE
        self.status, self.input, self.quantization = 0, 0, v4l2.QUANTIZATION_FULL_RANGE
        self.faults, self.silent, self.has_event, self._sent = {}, False, False, 0

    def ioctl(self, descriptor, name, argument):
        if name in self.faults:
            raise fault(self.faults[name])
        if name not in ("QBUF", "STREAMON", "SUBSCRIBE_EVENT"):
            self._descriptor = descriptor
            try:
                getattr(self, name.lower(), self._unknown)(argument)
            except IndexError:
                raise fault(errno.EINVAL) from None

    def wait(self):
        time.sleep(0.005)
        has_event, self.has_event = self.has_event, False
        return select.POLLPRI if has_event else 0 if self.silent else select.POLLIN

    def _unknown(self, _):
        raise fault(errno.ENOTTY)

    def querycap(self, about):
        about.card, about.bus_info, about.device_caps = b"Grabber", self.port.encode(), self.capabilities

    def g_input(self, index):
        index.value = self.input

    def s_input(self, index):
        self.input = index.value

    def enuminput(self, entry):
        entry.name, entry.status, entry.capabilities = b"Cable", self.status, self.input_kind

    def enum_fmt(self, entry):
        entry.pixelformat = fourcc_number(list(self.modes)[entry.index])

    def enum_framesizes(self, entry):
        entry.type, entry.discrete[:2] = 1, list(self.modes[fourcc_text(entry.pixel_format)])[entry.index]

    def enum_frameintervals(self, entry):
        rates = self.modes[fourcc_text(entry.pixel_format)][entry.width, entry.height]
        entry.type, entry.discrete[:2] = 1, (1000, round(1000 * rates[entry.index]))

    def g_fmt(self, whole):
        whole.fmt.pix.width, whole.fmt.pix.height = self.size

    def try_fmt(self, whole):
        pixels = whole.fmt.pix
        pixels.field, pixels.quantization = self.field, self.quantization
        pixels.bytesperline = 2 * pixels.width + ROW_PADDING

    def s_fmt(self, whole):
        self.try_fmt(whole)
        self.size, self.fourcc = (whole.fmt.pix.width, whole.fmt.pix.height), fourcc_text(whole.fmt.pix.pixelformat)

    def s_parm(self, parameters):
        self.fps = parameters.timeperframe[1] / parameters.timeperframe[0]

    def reqbufs(self, request):
        request.count = 1

    def querybuf(self, buffer):
        buffer.length = BUFFER_BYTES

    def dqbuf(self, buffer):
        self._sent += 1
        (width, height), buffer.field = self.size, v4l2.FIELD_TOP + self._sent % 2
        luma = np.full((height, width), self.level, np.uint8)
        bottom_field = {v4l2.FIELD_INTERLACED: np.s_[1::2], v4l2.FIELD_SEQ_TB: np.s_[height // 2 :]}
        bottom_field[v4l2.FIELD_ALTERNATE] = np.s_[: height * (buffer.field == v4l2.FIELD_BOTTOM)]
        luma[bottom_field.get(self.field, np.s_[:0])] = 0
        rows = np.full((height, 2 * width + ROW_PADDING), 128, np.uint8)
        rows[:, : 2 * width : 2] = luma
        data = cv2.imencode(".jpg", luma)[1] if self.fourcc == "MJPG" else rows
        buffer.bytesused = os.pwrite(self._descriptor, data.tobytes(), 0)


class ScalingGrabber(Grabber):
    """Any size up to 1280x1024 in steps of 16, at 5 to 60 fps."""

    def enum_framesizes(self, entry):
        entry.type, entry.discrete[:] = 3, [(16, 1280, 16, 16, 1024, 16)][entry.index]

    def enum_frameintervals(self, entry):
        entry.type, entry.discrete[:] = 2, [(1, 60, 1, 5, 1, 1)][entry.index]

    def try_fmt(self, whole):
        pixels = whole.fmt.pix
        pixels.width, pixels.height = min(pixels.width, 1280) // 16 * 16, min(pixels.height, 1024) // 16 * 16
        super().try_fmt(whole)


class HdmiGrabber(Grabber):
    """It gives pictures only at the timings that it was set to."""

    def __init__(self, signal):
        super().__init__()
        self.input_kind, self.signal, self.timings = v4l2.IN_CAP_DV_TIMINGS, signal, (16, 16)

    def query_dv_timings(self, timings):
        if self.signal is None:
            raise fault(errno.ENOLINK)
        timings.width, timings.height = self.signal
        timings.horizontal_blanking[0], timings.vertical_blanking[0] = 10, 5
        timings.pixelclock = 60 * (timings.width + 10) * (timings.height + 5)

    def s_dv_timings(self, timings):
        self.timings = timings.width, timings.height

    def try_fmt(self, whole):
        whole.fmt.pix.width, whole.fmt.pix.height = self.timings
        super().try_fmt(whole)


class TvGrabber(Grabber):
    PAL, NTSC = 0xFF, 0xB000

    def __init__(self, signal, standard):
        super().__init__()
        self.input_kind, self.field = v4l2.IN_CAP_STD, v4l2.FIELD_INTERLACED
        self.signal, self.standard = signal, standard

    def querystd(self, standard):
        standard.value = self.signal

    def g_std(self, standard):
        standard.value = self.standard

    def s_std(self, standard):
        self.standard = standard.value


class Computer:
    def __init__(self, folder):
        self.folder, self._drivers = folder, {}

    def plug(self, grabber, number=0):
        path, usb_device = self.folder / f"video{number}", self.folder / "sys" / f"video{number}"
        (usb_device / "device").mkdir(parents=True, exist_ok=True)
        (usb_device / "serial").write_text(grabber.serial)
        self._drivers[str(path)] = grabber
        with path.open("wb") as file:
            file.truncate(BUFFER_BYTES)
        return path

    def unplug(self, number=0):
        (self.folder / f"video{number}").unlink()

    def open_nodes(self):
        targets = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
        return [target for target in targets if target.startswith(f"{self.folder}/video")]

    def ioctl(self, descriptor, code, argument):
        if not (driver := self._driver(descriptor)):
            raise fault(errno.ENODEV)
        driver.ioctl(descriptor, REQUESTS[code], argument)

    def wait(self, descriptor, _):
        return driver.wait() if (driver := self._driver(descriptor)) else select.POLLERR | select.POLLHUP

    def _driver(self, descriptor):
        return self._drivers.get(str(Path(f"/proc/self/fd/{descriptor}").readlink()))  # not once it is deleted
