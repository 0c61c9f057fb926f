"""From a folder of uploaded files to a source."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from demo import limits
from demo.uploads.unpacking import unpack_zips
from demo.uploads.vetting import vet_file, vet_video
from models.errors import UserError
from realtime.ct.reading.studies import holds_scans
from realtime.ct.scan import Scan, open_scan
from realtime.sources.choice import ct_studies, open_source
from realtime.sources.pictures import pictures_in
from realtime.sources.protocol import Source
from realtime.storage import StoredFile, walk


def admit(folder: Path) -> None:
    """Unpack and vet a new upload. One that is refused is deleted, so whatever remains may be opened."""
    try:
        unpack_zips(folder, _files(folder))
        if not (files := _files(folder)):
            raise UserError("the upload holds no files; choose others")
        for path in files:
            vet_file(path)
    except BaseException:
        shutil.rmtree(folder)
        raise


def open_ultrasound(folder: Path) -> Source:
    files, innermost = _files(folder), _innermost(folder)
    if studies := ct_studies(innermost):
        if any(study.series for study in studies):
            raise UserError("this is a CT scan; upload it in the CT tab")
        raise UserError(next((s.refusal for s in studies if s.damaged), None) or "this DICOM holds no ultrasound")
    if holds_scans(innermost) or pictures_in(innermost):
        source = open_source(innermost, studies=[])  # a folder is never taken for a video
    elif len(files) == 1:
        vet_video(files[0])
        source = open_source(files[0], studies=[])
    else:
        raise UserError("upload one clip at a time, or pictures from one folder, or one patient's DICOM files")
    source.info = replace(source.info, name=_name(files))
    return source


def open_ct(folder: Path) -> Scan:
    studies = ct_studies(_innermost(folder))
    if not studies:
        raise UserError("the upload holds no CT scan; give DICOM files or a zip of them, or NIfTI, MHD or NRRD")
    usable = [study for study in studies if study.series or study.damaged] or studies[:1]
    if len(usable) > 1:
        raise UserError(f"the upload holds {len(usable)} scans, or parts of them; upload one at a time")
    return open_scan(usable[0], _name(_files(folder)), limits.SCAN_VOXELS)


def _files(folder: Path) -> list[Path]:
    """Those that `realtime` would find."""
    return [entry.path for entry in walk(folder) if isinstance(entry, StoredFile)]


def _innermost(folder: Path) -> Path:
    """Zips and browsers wrap files in folders."""
    return Path(os.path.commonpath([path.parent for path in _files(folder)]))


def _name(files: list[Path]) -> str:
    return files[0].name if len(files) == 1 else f"{len(files)} uploaded files"
