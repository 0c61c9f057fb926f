"""A video file."""

from pathlib import Path

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer

from models.errors import UserError
from realtime.records import Frame
from realtime.sources.decoding import stream_decoder, video_stream
from realtime.sources.protocol import Frames, Source, SourceInfo

END_TOLERANCE_S = 0.25  # containers round their duration, and audio codecs pad it
FALLBACK_FPS = 30


class VideoFile(Source):
    """Gives every frame. A file that is cut off or damaged gives what it can, and then an error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.is_file():
            raise UserError(f"{path} is not a regular file; save the video first, or give a stream's URL")
        if not path.stat().st_size:
            raise UserError(f"{path} is empty; copy or record it again")
        with self._open() as container:
            stream = video_stream(container, path)
            still = container.format.name == "image2" or container.format.name.endswith("_pipe") or stream.frames == 1
            self._still = still
            self.info = SourceInfo(str(path), "video file", frame_count=stream.frames or None)

    def frames(self) -> Frames:
        with self._open() as container:
            stream = video_stream(container, self._path)
            convert, reached_s, intact = _TimedPictures(stream, self._still), 0.0, True
            try:
                for packet in container.demux():  # every stream, as the duration is the longest one's
                    if packet.pts is not None and packet.time_base:
                        reached_s = max(reached_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                    if packet.size:
                        intact = not packet.is_corrupt  # as the last packet of a cut-off file is
                        if packet.stream is stream:
                            yield from map(convert, stream.decode(packet))
            except av.FFmpegError:
                intact = False
            try:
                yield from map(convert, stream.decode(None))  # frames held back for reordering
            except av.FFmpegError:
                intact = False
            missing_s = (container.duration or 0) / av.time_base - reached_s if reached_s else 0.0
        if not intact or not convert.count or missing_s > END_TOLERANCE_S + convert.interval_s:
            raise UserError(f"{self._path} is cut off or damaged after {convert.count} frames; copy it again")

    def _open(self) -> InputContainer:
        try:
            return av.open(self._path, options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise UserError(
                f"{self._path} is not a video, or is cut off before its index; check that it plays"
            ) from error


class _TimedPictures:
    """Keeps the file's own timing, and bridges timestamps that are missing or jump back."""

    def __init__(self, stream: VideoStream, still: bool) -> None:
        self.interval_s = 1 / float(stream.guessed_rate or FALLBACK_FPS)
        self.count, self._still = 0, still
        self._decoder = stream_decoder(stream)
        self._time_s = 0.0
        self._stamp_s: float | None = None

    def __call__(self, decoded: VideoFrame) -> Frame:
        stamp_s = decoded.time
        if self.count:
            step_s = 0.0 if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
            self._time_s += step_s if step_s > 0 else self.interval_s
        self._stamp_s, self.count = stamp_s, self.count + 1
        return Frame(self._decoder.picture(decoded), self._time_s, still=self._still)
