"""Sorts DICOM files into studies and series."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from realtime.ct.reading.dicom_header import Header
from realtime.ct.reading.dicom_series import DicomSeries
from realtime.ct.reading.protocol import ULTRASOUND_REFUSAL, Study
from realtime.damage import damage
from realtime.storage import StoredFile

_MODALITIES = {"MR": "MR", "PT": "PET", "NM": "nuclear medicine", "CR": "X-ray", "DX": "X-ray", "MG": "mammography"}


def dicom_studies(headers: Sequence[Header], damaged_files: Sequence[StoredFile]) -> Iterator[Study]:
    """Each is named by the full path of the folder that holds its slices.

    A file too damaged to say where it belongs counts against each series in its folder.
    """
    damaged_in = _grouped(damaged_files, _folder)
    unclaimed = dict(damaged_in)
    # By patient too, since a crude anonymiser gives every study one UID.
    for study in _grouped(headers, lambda h: (h.patient_id, h.study_uid or str(_folder(h.file)))).values():
        series, with_slices = [], [header for header in study if header.slices]
        name = os.path.commonpath({_folder(header.file) for header in with_slices or study})
        for members in _grouped(with_slices, lambda header: header.series_uid or str(_folder(header.file))).values():
            folders = sorted({_folder(header.file) for header in members} & damaged_in.keys())
            series.append(DicomSeries(members, [file for folder in folders for file in damaged_in[folder]]))
            for folder in folders:
                unclaimed.pop(folder, None)
        yield Study(name, tuple(sorted(series, key=DicomSeries.rank)), None if series else _refusal(study))
    for folder, files in unclaimed.items():
        yield Study(str(folder), (), str(damage(files[0].name)), damaged=True)


def _refusal(study: Sequence[Header]) -> str:
    modalities = {header.modality for header in study}
    if "CT" in modalities:
        return "no lungs found: it holds only scouts, screenshots or reports; give the study's axial CT series"
    if "US" in modalities:
        return ULTRASOUND_REFUSAL
    known = sorted({_MODALITIES[modality] for modality in modalities & _MODALITIES.keys()})
    return f"no lungs found: it holds {' and '.join(known) + ', not CT' if known else 'no CT images'}; give a chest CT"


def _folder(file: StoredFile) -> PurePosixPath:
    return file.location.parent


def _grouped[T, K](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
