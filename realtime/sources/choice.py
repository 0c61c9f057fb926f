"""Turns what the user typed into a source."""

import math
from pathlib import Path

from models.errors import UserError
from realtime.sources.phantom import Phantom
from realtime.sources.pictures import PICTURE_SUFFIXES, Pictures
from realtime.sources.protocol import Source


def open_source(source: str | int | Path, fps: float | None = None) -> Source:
    """`fps` makes a folder of pictures a sequence."""
    if fps is not None and not (0 < fps < math.inf and Path(str(source)).expanduser().is_dir()):
        raise UserError("--fps is the rate, above 0, of a folder of pictures; other sources have their own timing")
    if source == "phantom":
        return Phantom()
    if source == "":
        raise UserError("the source is empty; give a device, a URL, a file, a folder or phantom")
    if not isinstance(source, Path) and str(source).isdecimal():
        source = f"/dev/video{int(source)}"
    path, is_url = Path(str(source)).expanduser(), "://" in str(source)
    if not is_url:
        if not path.exists():
            device = str(path).startswith("/dev/")
            remedy = (
                "plug the grabber in and see `ls /dev/video*`" if device else "check the path, or try --source phantom"
            )
            raise UserError(f"{path} does not exist; {remedy}")
        if path.is_dir() or path.suffix.lower() in PICTURE_SUFFIXES:
            return Pictures(path, fps)

    from realtime.sources import live, video  # pictures and the phantom work without PyAV

    if is_url:
        return live.Stream(str(source))
    return live.Device(path) if path.is_char_device() else video.VideoFile(path)
