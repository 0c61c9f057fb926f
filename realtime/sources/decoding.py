"""What files, streams and devices share: from FFmpeg's packets to pictures."""

from av import VideoCodecContext, VideoFrame, VideoStream
from av.container import InputContainer
from av.stream import Disposition

from export.backends.protocol import CODEC_THREADS
from models.boxes import Pixels
from models.errors import UserError
from realtime.sources.display import Display, Fields
from realtime.sources.protocol import check_frame_size

TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as terminal art
PROGRESSIVE_FIELD_ORDER = 1  # FFmpeg's; 0 is unknown, and the others are interlaced


def video_stream(container: InputContainer, name: object) -> VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams or container.format.name in TEXT_FORMATS:
        raise UserError(f"{name} holds no video; give a video, a picture or a folder of pictures")
    if streams[0].codec_context is None:
        raise UserError(f"{name} uses a codec that FFmpeg cannot decode; convert it to H.264")
    check_frame_size(name, streams[0].codec_context.width, streams[0].codec_context.height)
    return streams[0]


class Decoder:
    """A codec, and how its frames are to be shown. A device that sends plain pixels has no codec."""

    def __init__(self, codec: VideoCodecContext | None, fields: Fields, pixel_aspect: float | None) -> None:
        """`pixel_aspect` overrides the codec's, which may change from frame to frame."""
        self.codec, self._display, self._pixel_aspect = codec, Display(fields), pixel_aspect
        self.frames_stand_alone = codec is None or codec.codec.intra_only
        if codec:
            codec.thread_type = "SLICE"  # frame threads would each hold a frame back
            codec.thread_count = CODEC_THREADS

    def picture(self, frame: VideoFrame) -> Pixels:
        pixel_aspect = self._pixel_aspect or (self.codec and self.codec.sample_aspect_ratio) or 1
        return self._display(frame, float(pixel_aspect))


def stream_decoder(stream: VideoStream) -> Decoder:
    """It goes by the container where that knows better than the codec, and outlives the container."""
    codec, stated_aspect = stream.codec_context, stream.sample_aspect_ratio
    # Recorders' lossless codecs have no flag for interlacing.
    interlaced = codec.codec.intra_only and codec.field_order > PROGRESSIVE_FIELD_ORDER
    pixel_aspect = float(stated_aspect) if stated_aspect and stated_aspect != codec.sample_aspect_ratio else None
    return Decoder(codec, Fields.INTERLEAVED if interlaced else Fields.AS_FLAGGED, pixel_aspect)
