"""Tells DICOM from other files by their names and first bytes, without loading pydicom."""

import os
from pathlib import Path, PurePath

from realtime.sources.pictures import PICTURE_SUFFIXES
from realtime.storage import Storage, StoredFile

DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_NEVER_DICOM = (*PICTURE_SUFFIXES, ".raw", ".zraw")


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


def may_be_dicom_object(file: StoredFile, storage: Storage) -> bool:
    if is_index(file.location):
        return False
    try:
        return is_dicom(file, storage)
    except Exception:  # it cannot be opened or unpacked, so only its name tells
        return not file.location.suffix[1:].isalpha()


def is_index(path: PurePath) -> bool:
    return path.name.upper() == "DICOMDIR"


def search_root(path: Path) -> Path:
    """A DICOMDIR stands for its folder. It is not read, since copying and renaming leave it stale."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  # resolving would rename a link
    return path.parent if is_index(path) and path.is_file() else path
