"""Sources that do not wait: a capture device, and a network stream."""

import contextlib
import errno
import re
from pathlib import Path

import av
from av.container import InputContainer

from models.errors import UserError
from realtime.sources.decoding import FrameConverter, video_stream
from realtime.sources.protocol import Frames, SourceInfo

NETWORK_TIMEOUT_S = 10.0
DEVICE_FAULTS = {
    errno.EBUSY: "is busy; close the program that is using it",
    errno.EACCES: "may not be opened by this user; join the `video` group and log in again",
    errno.EPERM: "may not be opened by this user; join the `video` group and log in again",
    errno.ENOTTY: "is not a video capture device; see `ls /dev/video*`",
}


class Device:
    """A V4L2 capture device, in the mode it is set to."""

    def __init__(self, path: Path, mode: str | None = None) -> None:
        self.info = SourceInfo(str(path), "capture device", live=True)

    def frames(self) -> Frames:
        try:
            with av.open(self.info.name, format="v4l2") as container:
                yield from _decode(container, self.info.name)
        except av.FFmpegError as error:
            fault = DEVICE_FAULTS.get(error.errno or 0, f"gives no video ({error.strerror}); check its cables")
            raise UserError(f"{self.info.name} {fault}") from error


class Stream:
    """RTSP, HTTP, or any other stream that FFmpeg reads."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.info = SourceInfo(without_credentials(url), "network stream", live=True)

    def frames(self) -> Frames:
        # FFmpeg otherwise studies a stream for five seconds, and then starts that far behind.
        options = {"analyzeduration": "500000", "rtsp_transport": "tcp"}
        try:
            with av.open(self._url, options=options, timeout=NETWORK_TIMEOUT_S) as container:
                if container.duration and (container.size or 0) > 0:  # it would arrive at once, and be mostly dropped
                    raise UserError(f"{self.info.name} serves a recording, not a stream; download it and give the file")
                yield from _decode(container, self.info.name)
        except av.FFmpegError as error:
            cause = "it does not answer" if isinstance(error, av.ExitError) else error.strerror
            # Not chained: FFmpeg's error quotes the URL, password and all.
            raise UserError(f"cannot read {self.info.name}: {cause}; check the address and the sender") from None


def without_credentials(url: str) -> str:
    """Scheme and host alone, since cameras also take passwords in the path and the query."""
    scheme, rest = url.split("://", 1)
    if "@" in re.sub(r"^[^/?#]*", "", rest):  # an unescaped password hides where the host begins
        return f"{scheme}://..."
    return f"{scheme}://{re.split('[/?#]', rest.rpartition('@')[2])[0]}"


def _decode(container: InputContainer, name: str) -> Frames:
    stream = video_stream(container, name)
    convert = FrameConverter(stream)
    for packet in container.demux(stream):
        with contextlib.suppress(av.InvalidDataError):  # one garbled frame must not end an exam
            yield from map(convert, stream.decode(packet))
    if not convert.count:
        raise UserError(f"{name} ended without a picture; check the sender")
