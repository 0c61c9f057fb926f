"""A network stream."""

import math
import re
import threading
import time

import av
import av.logging
from av.container import InputContainer

from models.errors import UserError
from realtime.sources.decoding import stream_decoder, video_stream
from realtime.sources.live.connection import STALL_TIMEOUT_S, Arrival, Arrivals
from realtime.sources.live.reconnecting import LiveSource
from realtime.sources.protocol import SourceInfo

OPEN_TIMEOUT_S = 10.0


class Stream(LiveSource):
    """RTSP, HTTP, or any other stream that FFmpeg reads."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._options = {"analyzeduration": "500000"}  # FFmpeg would study a stream for five seconds
        if url.startswith("rtsp"):
            self._options["rtsp_transport"] = "tcp"  # UDP loses parts of pictures
        self.info = SourceInfo(without_credentials(url), "network stream", live=True)

    def _receive(self, closed: threading.Event) -> Arrivals:
        remedy, timeouts_s = "check the address and the sender", (OPEN_TIMEOUT_S, STALL_TIMEOUT_S)
        deadline_s = time.perf_counter() + OPEN_TIMEOUT_S
        try:
            with (
                av.logging.Capture() as ffmpeg_log,  # this thread's; it quotes the URL, if a program turns it on
                av.open(self._url, container_options=self._options, timeout=timeouts_s) as container,
            ):
                deadline_s = math.inf
                for arrival in self._packets(container, closed):
                    ffmpeg_log.clear()
                    yield arrival
            cause = "it ended"
        except (av.ExitError, TimeoutError):
            cause = "it does not answer"
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            cause, remedy = "it refuses access", "check the user name and the password"
        except av.FFmpegError as error:  # RTSP reports a time-out as invalid data
            cause = "it does not answer" if time.perf_counter() > deadline_s else str(error.strerror)
        # Raised out here so as not to be chained: FFmpeg's error quotes the URL, password and all.
        raise UserError(f"cannot read {self.info.name}: {cause}; {remedy}")

    def _packets(self, container: InputContainer, closed: threading.Event) -> Arrivals:
        if container.duration and (container.size or 0) > 0:  # it would arrive at once, and be mostly dropped
            raise UserError(f"{self.info.name} serves a recording, not a stream; download it and give the file")
        stream = video_stream(container, self.info.name)
        decoder, heard_s = stream_decoder(stream), time.perf_counter()
        for packet in container.demux():  # every stream, or one whose sound goes on would never time out
            now_s = time.perf_counter()
            if closed.is_set():
                return
            if now_s - heard_s > STALL_TIMEOUT_S:  # also as FFmpeg times out, when it hands over the old frames it held
                raise TimeoutError
            if packet.stream is stream and packet.size:
                heard_s = now_s
                yield Arrival(packet, decoder, now_s)


def without_credentials(url: str) -> str:
    """Scheme and host alone, since cameras also take passwords in the path and the query."""
    scheme, rest = url.split("://", 1)
    if "@" in re.sub(r"^[^/?#]*", "", rest):  # an unescaped password hides where the host begins
        return f"{scheme}://..."
    return f"{scheme}://{re.split('[/?#]', rest.rpartition('@')[2])[0]}"
