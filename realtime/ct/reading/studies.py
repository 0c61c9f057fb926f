"""Finds the studies in a file, a folder or a zip, from their headers alone."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

from realtime.ct.reading.formats import holds_scans, is_dicom, volume_suffix
from realtime.ct.reading.protocol import Study
from realtime.ct.reading.storage import Storage, StoredFile, Unreadable, printable
from realtime.ct.reading.volume_file import VolumeFile

__all__ = ["find_studies", "holds_scans"]


def find_studies(path: Path) -> list[Study]:
    """In name order. What is damaged is listed too, so that one bad patient neither stops a batch nor goes unseen."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  # resolving would rename a link
    if path.name.upper() == "DICOMDIR" and path.is_file():
        path = path.parent
    if not path.exists():
        return []
    return _named_within(path, _studies(path))


def _studies(path: Path) -> Iterator[Study]:
    """Each is named by its full path."""
    headers, damaged_files = [], []
    with Storage() as storage:
        for file in storage.files(path):
            if isinstance(file, Unreadable):
                yield Study(str(file.file.location), (), file.reason, damaged=True)
            elif suffix := volume_suffix(file.name):
                yield Study(str(file.location), (VolumeFile(file, suffix),))
            elif _may_be_dicom(file, storage):
                from realtime.ct.reading.dicom_header import read_header  # pydicom is slow to import

                try:
                    with storage.open(file) as stream:
                        headers.append(read_header(file, stream))
                except Exception:  # pydicom raises nearly anything on a damaged file
                    damaged_files.append(file)
    if headers or damaged_files:
        from realtime.ct.reading.dicom_studies import dicom_studies

        yield from dicom_studies([header for header in headers if header], damaged_files)


def _may_be_dicom(file: StoredFile, storage: Storage) -> bool:
    if file.name.upper() == "DICOMDIR":
        return False
    try:
        return is_dicom(file, storage)
    except Exception:  # it cannot be opened or unpacked, so only its name tells
        return not file.location.suffix[1:].isalpha()


def _named_within(root: Path, studies: Iterable[Study]) -> list[Study]:
    named: dict[str, Study] = {}
    for study in sorted(studies, key=lambda study: PurePosixPath(study.name)):
        location = PurePosixPath(study.name)
        stem = printable(str(location.relative_to(root)) if PurePosixPath(root) in location.parents else root.name)
        names = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
        name = next(name for name in names if name not in named)
        named[name] = replace(study, name=name)
    return list(named.values())
