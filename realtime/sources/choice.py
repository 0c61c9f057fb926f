"""Turns what the user typed into a source."""

import logging
import math
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from models.errors import UserError
from realtime.ct.reading.formats import volume_suffix
from realtime.ct.reading.protocol import ULTRASOUND_REFUSAL, Study
from realtime.ct.reading.studies import find_studies, holds_scans
from realtime.dicom.recognition import is_index
from realtime.sources.phantom import Phantom
from realtime.sources.pictures import PICTURE_SUFFIXES, Pictures, pictures_in
from realtime.sources.protocol import Source

if TYPE_CHECKING:
    from realtime.sources.dicom.catalogue import Catalogue

MAX_LISTED_SERIES = 20
_FPS_REFUSAL = "--fps is the rate, above 0, of a folder of pictures; other sources have their own timing"


def open_source(
    source: str | int | Path, fps: float | None = None, studies: list[Study] | None = None, mode: str | None = None
) -> Source:
    """`studies` is its `ct_studies`, if they are known."""
    typed = Typed(source, fps)
    if studies is not None:
        typed.studies = studies
    return typed.open(mode)


def ct_studies(source: str | int | Path, series_uid: str | None = None, fps: float | None = None) -> list[Study]:
    return Typed(source, fps, series_uid).studies


class Typed:
    """A source as the user named it. Each question about its files is put to them once."""

    def __init__(self, source: str | int | Path, fps: float | None = None, series_uid: str | None = None) -> None:
        """`fps` makes a folder of pictures a sequence."""
        if not isinstance(source, Path) and str(source).isdecimal():
            source = f"/dev/video{int(source)}"
        self._source, self._fps, self._series_uid = source, fps, series_uid
        self._is_url, self._is_phantom = "://" in str(source), source in ("phantom", "phantom-ct")
        self.path = Path(str(source)).expanduser()

    @property
    def is_device(self) -> bool:
        return not self._is_url and self.path.is_char_device()

    @cached_property
    def studies(self) -> list[Study]:
        """Its CT studies, or only the one series that is asked for. Empty for other sources."""
        studies = find_studies(self.path) if self._holds_scans and not self._only_ultrasound else []
        if any(map(_is_ultrasound, studies)) and not any(study.series for study in studies):
            studies = []
        return studies if self._series_uid is None else _with_series(studies, self._series_uid)

    def open(self, mode: str | None = None, saved_mode: str | None = None) -> Source:
        """`saved_mode` is a profile's, which a recording of the same scanner has no use for."""
        self._require_existing()
        if mode is not None and not self.is_device:
            raise UserError("--mode is for a capture device, such as /dev/video0; leave it out")
        path, fps = self.path, self._fps
        if fps is not None and not (0 < fps < math.inf and path.is_dir() and not self.studies):
            raise UserError(_FPS_REFUSAL)
        if self.studies or self._source == "phantom-ct":
            return _open_ct(str(self._source), self.studies)
        if self._is_phantom:
            return Phantom()
        if not self._is_url:
            if exam := self._open_ultrasound_dicom():
                return exam
            if path.is_dir() or path.suffix.lower() in PICTURE_SUFFIXES:
                return Pictures(path, fps)

        from realtime.sources import live, video  # pictures and the phantom work without PyAV

        if self._is_url:
            return live.Stream(str(self._source))
        return live.Device(path, mode or saved_mode) if self.is_device else video.VideoFile(path)

    def _require_existing(self) -> None:
        if self._source == "":
            raise UserError("the source is empty; give a device, a URL, a file, a folder or phantom")
        if self._is_url or self._is_phantom or self.path.exists():
            return
        if re.search(":.*@", str(self._source)):  # it holds a password, and must not be repeated
            raise UserError("the source is neither a file nor a URL; begin a URL with its scheme, such as rtsp://")
        device = str(self.path).startswith("/dev/")
        remedy = "plug the grabber in and see `ls /dev/video*`" if device else "check the path, or try --source phantom"
        raise UserError(f"{self.path} does not exist; {remedy}")

    @cached_property
    def _holds_scans(self) -> bool:
        if self._source == "" or self._is_phantom or not holds_scans(self.path):
            return False
        return not (self._fps and self.path.is_dir() and pictures_in(self.path))

    @cached_property
    def _only_ultrasound(self) -> "Catalogue | None":
        if volume_suffix(self.path.name):
            return None
        from realtime.sources.dicom.catalogue import read_if_only_ultrasound  # pydicom is slow to load

        return read_if_only_ultrasound(self.path)

    def _open_ultrasound_dicom(self) -> Source | None:
        if not self._holds_scans:
            return None
        if self.path.is_dir() and _has_exported_pictures(self.path):
            logging.getLogger(__name__).warning("reading the pictures; for millimetres, give the DICOM without them")
            return None
        if self._fps:
            raise UserError(_FPS_REFUSAL)
        from realtime.sources.dicom.catalogue import read_catalogue
        from realtime.sources.dicom.exam import Exam

        catalogue = self._only_ultrasound or read_catalogue(self.path)
        return Exam(self.path, catalogue) if catalogue.ultrasound_objects else None


def _with_series(studies: list[Study], uid: str) -> list[Study]:
    if chosen := [Study(study.name, (s,)) for study in studies for s in study.series if s.uid == uid]:
        return chosen
    choices = "; ".join([f"{s.uid} is {s.label}" for study in studies for s in study.series][:MAX_LISTED_SERIES])
    raise UserError(f"the source has no CT series {uid}; {choices or 'leave out --series'}")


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
    from realtime.ct.scan import Scan, open_scan  # ultrasound starts sooner without

    if len(studies) > 1:
        raise UserError(f"{name} holds {len(studies)} studies; give one of them, such as {studies[0].name}")
    try:
        return open_scan(studies[0], name) if studies else Scan.of(ChestPhantom())
    except UserError as error:
        raise type(error)(f"{name}: {error}") from error
