"""What each DICOM file in a folder is, from its header."""

from pathlib import Path
from typing import NamedTuple

from models.errors import UserError
from realtime.damage import reporting_damage
from realtime.dicom.dataset import modality, quietly, read_to_pixels
from realtime.dicom.recognition import may_be_dicom_object
from realtime.storage import Storage, StoredFile
from trainer.importers.folder import Folder


class DicomFile(NamedTuple):
    modality: str
    patient: str | None
    size: tuple[int, int]  # as it is stored
    series_uid: str  # of a segmentation: that of the series that it was drawn on


def dicom_files(folder: Folder) -> dict[Path, DicomFile]:
    found = {}
    for path in folder.files:
        if may_be_dicom_object(StoredFile(path), Storage()):
            try:
                found[path] = _read_header(path)
            except UserError as error:
                folder.skip(path, error)
    return found


def _read_header(path: Path) -> DicomFile:
    with reporting_damage(path.name), quietly(), path.open("rb") as stream:
        header, _ = read_to_pixels(stream)
        kind = modality(header)
        series = (header.get("ReferencedSeriesSequence") or [header])[0] if kind == "SEG" else header
        size = header.get("Columns") or 0, header.get("Rows") or 0
        return DicomFile(kind, str(header.get("PatientID") or "") or None, size, str(series.get("SeriesInstanceUID")))
