"""Finds the studies in a file, a folder or a zip, from their headers alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from realtime.ct.reading.formats import holds_scans, volume_suffix
from realtime.ct.reading.protocol import Study
from realtime.ct.reading.volume_file import VolumeFile
from realtime.dicom.recognition import may_be_dicom_object, search_root
from realtime.storage import Storage, Unreadable, distinct_names, printable

__all__ = ["find_studies", "holds_scans"]


def find_studies(path: Path) -> list[Study]:
    """In name order. What is damaged is listed too, so that one bad patient neither stops a batch nor goes unseen."""
    path = search_root(path)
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
            elif may_be_dicom_object(file, storage):
                from realtime.ct.reading.dicom_header import read_header  # pydicom is slow to import

                try:
                    with storage.open(file) as stream:
                        headers.append(read_header(file, stream))
                except Exception:  # pydicom raises nearly anything on a damaged file
                    damaged_files.append(file)
    if headers or damaged_files:
        from realtime.ct.reading.dicom_studies import dicom_studies

        yield from dicom_studies([header for header in headers if header], damaged_files)


def _named_within(root: Path, studies: Iterable[Study]) -> list[Study]:
    studies = sorted(studies, key=lambda study: PurePosixPath(study.name))
    locations = (PurePosixPath(study.name) for study in studies)
    stems = (str(each.relative_to(root)) if PurePosixPath(root) in each.parents else root.name for each in locations)
    names = distinct_names(map(printable, stems))
    return [replace(study, name=name) for study, name in zip(studies, names, strict=True)]
