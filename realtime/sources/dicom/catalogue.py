"""Finds the ultrasound pictures in a file, a folder or a zip, from their headers alone."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from pydicom.dataset import Dataset

from models.errors import UserError
from realtime.ct.reading.formats import volume_suffix
from realtime.damage import reporting_damage
from realtime.dicom.dataset import modality, number, quietly, read_to_pixels, sop_class
from realtime.dicom.recognition import may_be_dicom_object, search_root
from realtime.sources.dicom.file import frame_count
from realtime.sources.dicom.pixel_data import enter_pixel_data
from realtime.storage import Storage, StoredFile, Unreadable


class Entry(NamedTuple):
    file: StoredFile
    frame_count: int
    patient: tuple[str, ...]  # only to be compared
    order: tuple[str, float, float]


@dataclass
class Catalogue:
    entries: list[Entry] = field(default_factory=list)  # in the order in which they were taken
    faults: list[str] = field(default_factory=list)  # for each file that cannot be read: the cause, then the remedy
    other_pictures: int = 0  # of other modalities
    ultrasound_objects: int = 0  # whether pictures or not, and whether readable or not
    other_objects: int = 0

    @property
    def is_mixed(self) -> bool:
        return bool(self.other_objects or self.faults)

    def add(self, file: StoredFile, stream: IO[bytes]) -> None:
        dataset, rest = read_to_pixels(stream)
        is_picture = "Rows" in dataset or "Image Storage" in sop_class(dataset).name
        if modality(dataset) != "US":
            self.other_pictures += is_picture
            self.other_objects += 1
            return
        self.ultrasound_objects += 1
        if is_picture:
            enter_pixel_data(dataset, rest)  # a header that is cut off would pass for another patient's
            self.entries.append(Entry(file, frame_count(dataset), _patient(dataset), _order(dataset)))


def read_catalogue(path: Path) -> Catalogue:
    return _read(path, stop_at_other=False)


def read_if_only_ultrasound(path: Path) -> Catalogue | None:
    """None as soon as a file turns out to be anything else, which may be CT."""
    catalogue = _read(path, stop_at_other=True)
    return catalogue if catalogue.ultrasound_objects and not catalogue.is_mixed else None


def _read(path: Path, stop_at_other: bool) -> Catalogue:
    catalogue = Catalogue()
    with Storage() as storage, quietly():
        for file in storage.files(search_root(path)):
            if isinstance(file, Unreadable):
                catalogue.faults.append(file.reason)
            elif volume_suffix(file.name):
                catalogue.other_objects += 1
            elif may_be_dicom_object(file, storage):
                try:
                    with reporting_damage(file.name), storage.open(file) as stream:
                        catalogue.add(file, stream)
                except UserError as error:
                    catalogue.faults.append(str(error))
            if stop_at_other and catalogue.is_mixed:
                break
    catalogue.entries.sort(key=lambda entry: entry.order)
    return catalogue


def _patient(dataset: Dataset) -> tuple[str, ...]:
    """Where an anonymiser left nothing to go by, each study may be another patient's."""
    identity = tuple(_text(dataset, keyword).casefold().strip("^ ") for keyword in ("PatientID", "PatientName"))
    return identity if any(identity) else (_text(dataset, "StudyInstanceUID"),)


def _order(dataset: Dataset) -> tuple[str, float, float]:
    study = _text(dataset, "StudyDate") + _text(dataset, "StudyTime")
    return study, number(dataset.get("SeriesNumber")) or 0, number(dataset.get("InstanceNumber")) or 0


def _text(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "")
