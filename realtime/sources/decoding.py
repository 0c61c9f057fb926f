"""What files, streams and devices share: FFmpeg's frames as upright, timed pictures."""

import numpy as np
from av import VideoFrame, VideoStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from export.backends.protocol import CORES, CPU_LANES
from models.errors import UserError
from realtime.records import Frame
from realtime.sources.protocol import check_frame_size

TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as terminal art
FALLBACK_FPS = 30


def video_stream(container: InputContainer, name: object) -> VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams or container.format.name in TEXT_FORMATS:
        raise UserError(f"{name} holds no video; give a video, a picture or a folder of pictures")
    if streams[0].codec_context is None:
        raise UserError(f"{name} uses a codec that FFmpeg cannot decode; convert it to H.264")
    check_frame_size(name, streams[0].codec_context.width, streams[0].codec_context.height)
    streams[0].codec_context.thread_count = max(1, CORES - CPU_LANES)  # more would only fight the network for cores
    return streams[0]


class FrameConverter:
    """Keeps the stream's own timing, and bridges timestamps that are missing or jump back."""

    def __init__(self, stream: VideoStream, still: bool = False) -> None:
        self.interval_s = 1 / float(stream.guessed_rate or FALLBACK_FPS)
        self.count, self._still = 0, still
        self._reformatter = VideoReformatter()
        self._time_s = 0.0
        self._stamp_s: float | None = None

    def __call__(self, decoded: VideoFrame) -> Frame:
        stamp_s = decoded.time
        if self.count:
            step_s = 0.0 if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
            self._time_s += step_s if step_s > 0 else self.interval_s
        self._stamp_s, self.count = stamp_s, self.count + 1
        image = np.asarray(self._reformatter.reformat(decoded, format="bgr24", threads=1).to_ndarray(), np.uint8)
        if quarter_turns := round(decoded.rotation / 90):
            image = np.ascontiguousarray(np.rot90(image, quarter_turns))
        return Frame(image, self._time_s, still=self._still)
