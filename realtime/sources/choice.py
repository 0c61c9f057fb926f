"""Turns what the user typed into a source."""

import logging
import math
import re
from pathlib import Path

from models.errors import UserError
from realtime.ct.reading.protocol import ULTRASOUND_REFUSAL, Study
from realtime.ct.reading.studies import find_studies, holds_scans
from realtime.dicom.recognition import is_index
from realtime.sources.phantom import Phantom
from realtime.sources.pictures import PICTURE_SUFFIXES, Pictures, pictures_in
from realtime.sources.protocol import Source

MAX_LISTED_SERIES = 20
_FPS_REFUSAL = "--fps is the rate, above 0, of a folder of pictures; other sources have their own timing"


def ct_studies(source: str | int | Path, series_uid: str | None = None, fps: float | None = None) -> list[Study]:
    """The studies that `source` holds, or only the one series that is asked for. Empty for other sources."""
    path = Path(str(source)).expanduser()
    named = not isinstance(source, Path) and (source in ("", "phantom", "phantom-ct") or str(source).isdecimal())
    studies = [] if named or not holds_scans(path) else find_studies(path)
    is_ultrasound = any(map(_is_ultrasound, studies)) and not any(study.series for study in studies)
    if is_ultrasound or (fps and path.is_dir() and pictures_in(path)):
        studies = []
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
    if not isinstance(source, Path) and str(source).isdecimal():
        source = f"/dev/video{int(source)}"
    path, is_url = Path(str(source)).expanduser(), "://" in str(source)
    if source == "":
        raise UserError("the source is empty; give a device, a URL, a file, a folder or phantom")
    if not (is_url or source in ("phantom", "phantom-ct") or path.exists()):
        if re.search(":.*@", str(source)):  # it holds a password, and must not be repeated
            raise UserError("the source is neither a file nor a URL; begin a URL with its scheme, such as rtsp://")
        device = str(path).startswith("/dev/")
        remedy = "plug the grabber in and see `ls /dev/video*`" if device else "check the path, or try --source phantom"
        raise UserError(f"{path} does not exist; {remedy}")
    if mode is not None and (is_url or not path.is_char_device()):
        raise UserError("--mode is for a capture device, such as /dev/video0; leave it out")
    studies = ct_studies(source, fps=fps) if studies is None else studies
    if fps is not None and not (0 < fps < math.inf and path.is_dir() and not studies):
        raise UserError(_FPS_REFUSAL)
    if source == "phantom":
        return Phantom()
    if source == "phantom-ct" or studies:
        return _open_ct(str(source), studies)
    if not is_url:
        if exam := _open_ultrasound_dicom(path, fps):
            return exam
        if path.is_dir() or path.suffix.lower() in PICTURE_SUFFIXES:
            return Pictures(path, fps)

    from realtime.sources import live, video  # pictures and the phantom work without PyAV

    if is_url:
        return live.Stream(str(source))
    return live.Device(path, mode) if path.is_char_device() else video.VideoFile(path)


def _open_ultrasound_dicom(path: Path, fps: float | None) -> Source | None:
    if not holds_scans(path) or (fps and pictures_in(path)):
        return None
    if path.is_dir() and _has_exported_pictures(path):
        logging.getLogger(__name__).warning("reading the pictures; for millimetres, give the DICOM without them")
        return None
    if fps:
        raise UserError(_FPS_REFUSAL)
    from realtime.sources.dicom.catalogue import read_catalogue  # pydicom is slow to load
    from realtime.sources.dicom.exam import Exam

    catalogue = read_catalogue(path)
    return Exam(path, catalogue) if catalogue.ultrasound_objects else None


def _has_exported_pictures(folder: Path) -> bool:
    """Rather than a disc's artwork, or one logo above the folders of an exam."""
    pictures, files = pictures_in(folder), [entry for entry in folder.iterdir() if entry.is_file()]
    if not pictures or any(map(is_index, files)):
        return False
    return len(pictures) > 1 or any(map(holds_scans, files))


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
