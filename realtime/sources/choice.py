"""Turns what the user typed into a source."""

import math
from pathlib import Path

from models.errors import UserError
from realtime.ct.reading.protocol import ULTRASOUND_REFUSAL, Study
from realtime.ct.reading.studies import find_studies, holds_scans
from realtime.sources.phantom import Phantom
from realtime.sources.pictures import PICTURE_SUFFIXES, Pictures, pictures_in
from realtime.sources.protocol import Source

MAX_LISTED_SERIES = 20


def ct_studies(source: str | int | Path, series_uid: str | None = None, fps: float | None = None) -> list[Study]:
    """The studies that `source` holds, or only the one series that is asked for. Empty for other sources."""
    path = Path(str(source)).expanduser()
    named = not isinstance(source, Path) and (source in ("", "phantom", "phantom-ct") or str(source).isdecimal())
    studies = [] if named or not holds_scans(path) else find_studies(path)
    if studies and path.is_dir() and pictures_in(path) and (fps or all(map(_is_ultrasound, studies))):
        studies = []  # pictures, beside the files that they were exported from
    if series_uid is None:
        return studies
    if chosen := [Study(study.name, (s,)) for study in studies for s in study.series if s.uid == series_uid]:
        return chosen
    choices = "; ".join([f"{s.uid} is {s.label}" for study in studies for s in study.series][:MAX_LISTED_SERIES])
    raise UserError(f"the source has no CT series {series_uid}; {choices or 'leave out --series'}")


def open_source(
    source: str | int | Path, fps: float | None = None, studies: list[Study] | None = None, mode: str | None = None
) -> Source:
    """`fps` makes a folder of pictures a sequence. `studies` is its `ct_studies`, if they are known."""
    studies = ct_studies(source, fps=fps) if studies is None else studies
    if fps is not None and not (0 < fps < math.inf and Path(str(source)).expanduser().is_dir() and not studies):
        raise UserError("--fps is the rate, above 0, of a folder of pictures; other sources have their own timing")
    if source == "phantom":
        return Phantom()
    if source == "phantom-ct" or studies:
        return _open_ct(str(source), studies)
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
    return live.Device(path, mode) if path.is_char_device() else video.VideoFile(path)


def _is_ultrasound(study: Study) -> bool:
    return study.refusal == ULTRASOUND_REFUSAL


def _open_ct(name: str, studies: list[Study]) -> Source:
    from realtime.ct.phantom import ChestPhantom
    from realtime.ct.scan import Scan, open_scan  # SciPy is slow to load

    if len(studies) > 1:
        raise UserError(f"{name} holds {len(studies)} studies; give one of them, such as {studies[0].name}")
    try:
        return open_scan(studies[0], name) if studies else Scan.of(ChestPhantom())
    except UserError as error:
        raise type(error)(f"{name}: {error}") from error
