"""A loop that is stored as MPEG-2, H.264 or HEVC."""

import tempfile
from pathlib import Path
from typing import IO

from models.errors import UserError
from realtime.sources.dicom.pixel_data import copy_video
from realtime.sources.protocol import Frames
from realtime.sources.video import VideoFile


def video_frames(stream: IO[bytes]) -> Frames:
    """Through a temporary file, since an MP4 is read by seeking."""
    with tempfile.TemporaryDirectory(prefix="nodulescope-") as folder:
        path = Path(folder, "loop")
        with path.open("wb") as copy:
            is_whole = copy_video(stream, copy)
        try:
            yield from VideoFile(path).frames()
        except UserError as error:  # it names the copy
            raise ValueError("the video is damaged") from error
    if not is_whole:
        raise ValueError("the video is cut off")
