"""Tells scans from other files by their names and first bytes."""

from itertools import islice
from pathlib import Path

from realtime.dicom.recognition import is_dicom, is_index
from realtime.sources.pictures import PICTURE_SUFFIXES
from realtime.storage import Storage, StoredFile, is_junk, walk

VOLUME_FORMATS = {".nii": "NIfTI", ".nii.gz": "NIfTI", ".mhd": "MHD", ".mha": "MHA", ".nrrd": "NRRD", ".nhdr": "NRRD"}
_FILES_TO_GLANCE_AT = 200


def volume_suffix(name: str) -> str | None:
    return next((suffix for suffix in VOLUME_FORMATS if name.lower().endswith(suffix)), None)


def holds_scans(path: Path) -> bool:
    """Whether it is DICOM or volume files, rather than a video or pictures."""
    if not path.is_dir():
        return path.is_file() and (is_index(path) or _is_scan_or_zip(StoredFile(path)))
    try:
        entries = [entry for entry in path.iterdir() if not is_junk(entry.name)]
    except OSError:
        return False
    pictures = sum(entry.suffix.lower() in PICTURE_SUFFIXES for entry in entries)
    files = (file for file in walk(path) if isinstance(file, StoredFile))
    if not pictures:
        return any(map(_is_scan_or_zip, files))
    others = (entry for entry in entries if entry.suffix.lower() not in PICTURE_SUFFIXES)
    if any(_is_scan(StoredFile(entry)) if entry.is_file() else entry.name.lower() == "dicom" for entry in others):
        return True
    # One picture above folders of scans is a logo or a screenshot.
    return pictures == 1 and any(map(_is_scan, islice(files, _FILES_TO_GLANCE_AT)))


def _is_scan_or_zip(file: StoredFile) -> bool:
    return file.name.lower().endswith(".zip") or _is_scan(file)


def _is_scan(file: StoredFile) -> bool:
    try:
        return volume_suffix(file.name) is not None or is_dicom(file, Storage())
    except OSError:
        return False
