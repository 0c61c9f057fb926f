"""What a DICOM file's header says of its slices, in records small enough to keep for a whole cohort."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from pydicom import uid
from pydicom.dataset import Dataset

from realtime.ct.reading.protocol import MAX_SLICES
from realtime.dicom.dataset import Numbers, modality, number, numbers, quietly, read_to_pixels, sop_class
from realtime.storage import StoredFile

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "FrameType": "CTImageFrameTypeSequence",
}


@dataclass(frozen=True, slots=True, eq=False)
class Slice:
    """Whatever is missing or malformed is None."""

    file: StoredFile
    frame: int
    acquired: tuple[float, float]  # the acquisition's number, then the instance's
    shape: tuple[int, int]  # rows, columns
    position_mm: Numbers | None
    orientation: Numbers | None
    pixel_mm: Numbers | None  # between rows, then between columns
    thickness_mm: float | None
    slope: float
    intercept: float
    padding: Numbers  # the stored value, or both ends of the range, that lies outside the picture
    original: bool


@dataclass(frozen=True, slots=True)
class Header:
    file: StoredFile
    study_uid: str
    series_uid: str
    series_number: int | None
    patient_id: str | None
    modality: str
    frames: int
    slices: tuple[Slice, ...]  # none for a scout, a report, or anything else that is no CT slice


def read_header(file: StoredFile, stream: IO[bytes]) -> Header | None:
    """None for an index of other files. Raises if it is damaged."""
    with quietly():
        dataset, _ = read_to_pixels(stream)
        if sop_class(dataset) == uid.MediaStorageDirectoryStorage:
            return None
        has_ct_class = sop_class(dataset) in CT_CLASSES
        kind = modality(dataset) or ("CT" if has_ct_class else "")
        frames = int(number(dataset.get("NumberOfFrames")) or 1)
        series_number = number(dataset.get("SeriesNumber"))
        # Dose sheets and other screenshots are filed as CT too.
        is_ct = has_ct_class or (kind == "CT" and "ImagePositionPatient" in dataset)
        return Header(
            file,
            study_uid=str(dataset.get("StudyInstanceUID") or ""),
            series_uid=str(dataset.get("SeriesInstanceUID") or ""),
            series_number=None if series_number is None else int(series_number),
            patient_id=str(dataset.get("PatientID") or "") or None,
            modality=kind,
            frames=frames,
            slices=tuple(_slices(file, dataset, frames)) if is_ct and dataset.SamplesPerPixel == 1 else (),
        )


def _slices(file: StoredFile, dataset: Dataset, frames: int) -> Iterator[Slice]:
    shared = list(dataset.get("SharedFunctionalGroupsSequence") or ())
    per_frame = list(dataset.get("PerFrameFunctionalGroupsSequence") or ())
    shape = int(dataset.Rows), int(dataset.Columns)
    acquired = number(dataset.get("AcquisitionNumber")) or 0, number(dataset.get("InstanceNumber")) or 0
    limits = (number(dataset.get(keyword)) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    # Scanners write the padding of signed pixels as an unsigned number.
    padding = tuple(v - 2**16 if dataset.PixelRepresentation and v >= 2**15 else v for v in limits if v is not None)
    for frame in range(frames if frames <= MAX_SLICES else 1):  # its series is refused by its count of frames
        groups = per_frame[frame : frame + 1] + shared
        value = {keyword: _lookup(keyword, groups, dataset) for keyword in _FUNCTIONAL_GROUPS}
        image_type = value["FrameType"] or dataset.get("ImageType") or ()
        if "LOCALIZER" not in image_type:
            thickness_mm = number(value["SliceThickness"])
            yield Slice(
                file,
                frame,
                acquired,
                shape,
                position_mm=numbers(value["ImagePositionPatient"], 3),
                orientation=numbers(value["ImageOrientationPatient"], 6),
                pixel_mm=numbers(value["PixelSpacing"], 2),
                thickness_mm=abs(thickness_mm) if thickness_mm else None,
                slope=_rescale(value["RescaleSlope"]) or 1,
                intercept=_rescale(value["RescaleIntercept"]),
                padding=padding,
                original="DERIVED" not in image_type,
            )


def _lookup(keyword: str, groups: list[Dataset], dataset: Dataset) -> Any:
    """An enhanced file states a value for the frame or for all its frames; a classic one, at the top."""
    items = (item for group in groups for item in group.get(_FUNCTIONAL_GROUPS[keyword]) or ())
    return next((item for item in items if keyword in item), dataset).get(keyword)


def _rescale(value: Any) -> float:
    """0 if it is absent. A malformed one is damage, since any guess would give wrong units."""
    if (parsed := number(value or 0)) is None:
        raise ValueError("the rescale is no number")
    return parsed
