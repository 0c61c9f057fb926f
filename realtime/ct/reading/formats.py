"""Tells scans from other files by their names and first bytes."""

from itertools import islice
from pathlib import Path

from realtime.ct.reading.storage import Storage, StoredFile, is_junk, walk
from realtime.sources.pictures import PICTURE_SUFFIXES

VOLUME_FORMATS = {".nii": "NIfTI", ".nii.gz": "NIfTI", ".mhd": "MHD", ".mha": "MHA", ".nrrd": "NRRD", ".nhdr": "NRRD"}
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_NEVER_DICOM = (*PICTURE_SUFFIXES, ".raw", ".zraw")
_FILES_TO_GLANCE_AT = 200


def volume_suffix(name: str) -> str | None:
    return next((suffix for suffix in VOLUME_FORMATS if name.lower().endswith(suffix)), None)


def is_dicom(file: StoredFile, storage: Storage) -> bool:
    """True of a file that is only named as one, so that it is reported as damaged."""
    name = file.name.lower()
    if name.endswith(DICOM_SUFFIXES):
        return True
    if name.endswith(_NEVER_DICOM):
        return False
    with storage.open(file) as stream:
        start = stream.read(132)
    # Old archives leave out the preamble, and begin with a low tag of group 2 or 8.
    return start[128:] == b"DICM" or (
        start[:2] in (b"\2\0", b"\x08\0") and start[2:4] <= b"\x18\0" and start[3:4] == b"\0"
    )


def holds_scans(path: Path) -> bool:
    """Whether `find_studies` is the reader for it, rather than that of videos or pictures."""
    if not path.is_dir():
        return path.is_file() and _is_scan_or_zip(StoredFile(path))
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
