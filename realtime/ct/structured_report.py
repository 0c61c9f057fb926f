"""Nodules as a DICOM measurement report (TID 1500). It joins the scan's study, so it carries the patient's identity."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid
from pydicom.valuerep import DA, TM

from models.errors import UserError
from models.replacing import replacing
from realtime.ct.nodule import LungNodule
from realtime.ct.reading.dicom_series import DicomSeries
from realtime.ct.reading.protocol import Series
from realtime.ct.volume import Volume
from realtime.storage import StoredFile

NOTICE = "Research software, not a medical device. These findings are automatic and unverified; not for diagnosis."
_PRODUCT = "Nodulescope"
_QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_SERIES_NUMBER = 9001  # after the scanner's own
_IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID", "FrameOfReferenceUID")
_MAY_BE_EMPTY = ("PatientID", "PatientName", "AccessionNumber", "StudyID")


def require_reportable(series: Series) -> None:
    """To be called before the sweep, so that the user does not wait for a refusal."""
    _source(series)


def write_structured_report(
    path: Path, series: Series, volume: Volume, nodules: Sequence[LungNodule], model: str, incomplete: Sequence[str]
) -> None:
    """`volume` is `series.read().axial()`. `incomplete` holds the reasons why nodules may have been missed."""
    series, images = _source(series)
    from highdicom import sr

    found = f"{len(nodules) or 'No'} nodule{'s' * (len(nodules) != 1)} found by {_PRODUCT} {_version()}, model {model}."
    comments = [NOTICE, found, *(f"Incomplete: {reason}" for reason in incomplete)]
    # Archives are full of values that are slightly off the standard, and these are copied as they are.
    with warnings.catch_warnings(action="ignore"):
        evidence = list(images.values())
        _mend_identity(evidence[0])
        groups = []
        for number, nodule in enumerate(nodules, 1):
            column, row, _ = volume.to_voxels(nodule.centre_mm)
            best = series.slice_at(volume.to_world((column, row, nodule.best_slice)))
            groups.append(_nodule_group(number, nodule, images[best.file], best.frame, model))
        document = sr.Comprehensive3DSR(
            evidence=evidence,
            content=_content(groups, comments),
            series_instance_uid=generate_uid(),
            series_number=_SERIES_NUMBER,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer=_PRODUCT,
            software_versions=_version(),
            series_description="Lung nodules (research use only, unverified)",
            specific_character_set="ISO_IR 192",
            is_complete=not incomplete,
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            document.save_as(partial, enforce_file_format=True)


def _source(series: Series) -> tuple[DicomSeries, dict[StoredFile, Dataset]]:
    if not isinstance(series, DicomSeries):
        raise UserError(f"a DICOM SR refers to DICOM images, not to a {series.label}; give the DICOM series")
    if util.find_spec("highdicom") is None:
        raise UserError("a DICOM SR needs highdicom; run pip install '.[dicom-sr]'")
    images = series.datasets()
    with warnings.catch_warnings(action="ignore"):
        if missing := next((key for image in images.values() for key in _IDENTIFIERS if not image.get(key)), None):
            raise UserError(
                f"a DICOM SR must quote the scan's {missing}, which it lacks; export it again with its UIDs"
            )
    return series, images


def _mend_identity(image: Dataset) -> None:
    """highdicom refuses what anonymisers leave: fields removed, or filled with a word."""
    image.decode()  # the report has a character set of its own
    for keyword in _MAY_BE_EMPTY:
        image.setdefault(keyword, "")
    if image.get("PatientSex") not in ("M", "F", "O"):
        image.PatientSex = ""
    for keyword, parse in (("PatientBirthDate", DA), ("StudyDate", DA), ("StudyTime", TM)):
        try:
            parse(image.setdefault(keyword, "").value)
        except ValueError:
            setattr(image, keyword, "")


def _nodule_group(number: int, nodule: LungNodule, image: Dataset, frame: int, model: str) -> Any:
    from highdicom import sr

    frames = [frame + 1] if "PerFrameFunctionalGroupsSequence" in image else None
    best_slice = sr.SourceImageForMeasurement(image.SOPClassUID, image.SOPInstanceUID, frames)
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=generate_uid(), identifier=f"Nodule {number}"),
        referenced_region=sr.ImageRegion3D("POINT", np.array([nodule.centre_mm]), image.FrameOfReferenceUID),
        geometric_purpose=codes.DCM.Center,
        finding_type=codes.SCT.Nodule,
        finding_sites=[sr.FindingSite(codes.SCT.Lung)],
        algorithm_id=sr.AlgorithmIdentification(_PRODUCT, _version(), parameters=[f"model: {model}"]),
        measurements=[
            sr.Measurement(
                codes.SCT.Diameter, round(nodule.diameter_mm, 2), codes.UCUM.Millimeter, referenced_images=[best_slice]
            ),
            sr.Measurement(codes.DCM.CertaintyOfFinding, round(100 * nodule.score, 2), codes.UCUM.Percent),
        ],
    )


def _content(groups: Sequence[Any], comments: Sequence[str]) -> Dataset:
    from highdicom import sr

    device = sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=[_PRODUCT, _version()]), name=_PRODUCT)
    # TID 1500 allows a report without measurements, but highdicom builds none.
    placeholder = sr.MeasurementsAndQualitativeEvaluations(sr.TrackingIdentifier(generate_uid(), "placeholder"))
    root = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=groups or [placeholder],
    )[0]
    if not groups:
        del root.ContentSequence[-1]
    evaluations = sr.ContainerContentItem(_QUALITATIVE_EVALUATIONS, relationship_type="CONTAINS")
    evaluations.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS") for text in comments]
    )
    root.ContentSequence.append(evaluations)
    return root


def _version() -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version("nodulescope")
    return "unknown"
