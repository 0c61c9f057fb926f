import sys

import numpy as np
import pytest

from models.errors import UserError
from realtime.ct.nodule import LungNodule
from realtime.ct.reading.studies import find_studies
from realtime.ct.structured_report import require_reportable, write_structured_report
from tests.ct.files import dicom_slices, enhanced, flipped, noise, save_dicom, write_dicom, write_volume
from tests.support import SHARED, needs_real_data

highdicom = pytest.importorskip("highdicom")
NODULES = [LungNodule((-10.5, -20.25, 107.0), 6.5, 0.91, 2, 3, 3), LungNodule((-5, -15, 100.5), 12.25, 0.5, 0, 1, 0)]


def series_in(path):
    return find_studies(path)[0].series[0]


def report_on(scan, folder, nodules=NODULES, incomplete=()):
    series = series_in(scan)
    write_structured_report(folder / "sr.dcm", series, series.read().axial(), nodules, "lung-ct", incomplete)
    return highdicom.sr.srread(folder / "sr.dcm")


def texts(report):
    return " ".join(element.value for element in report.iterall() if element.keyword == "TextValue")


def best_slices(report):
    groups = report.content.get_planar_roi_measurement_groups()
    return [group.get_measurements()[0].referenced_images[0] for group in groups]


def test_each_nodule_is_read_back_with_its_place_size_score_and_slice(tmp_path):
    slices = dicom_slices(flipped(noise(), (0, 1)), PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 100")
    report = report_on(save_dicom(slices, tmp_path / "scan"), tmp_path)

    groups = report.content.get_planar_roi_measurement_groups()
    assert [group.tracking_identifier for group in groups] == ["Nodule 1", "Nodule 2"]
    for group, nodule in zip(groups, NODULES, strict=True):
        np.testing.assert_allclose(group.roi.value, [nodule.centre_mm])
        assert group.roi.frame_of_reference_uid == slices[0].FrameOfReferenceUID
        measured = [(item.name.meaning, item.value, item.unit.value) for item in group.get_measurements()]
        assert measured == [("Diameter", nodule.diameter_mm, "mm"), ("Certainty of Finding", 100 * nodule.score, "%")]
    referenced = [image.referenced_sop_instance_uid for image in best_slices(report)]
    assert referenced == [slices[0].SOPInstanceUID, slices[3].SOPInstanceUID]
    assert (report.StudyInstanceUID, report.PatientName) == (slices[0].StudyInstanceUID, "Müller^Zoë")
    assert (report.CompletionFlag, report.VerificationFlag) == ("COMPLETE", "UNVERIFIED")
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert "not a medical device" in texts(report)
    assert "model: lung-ct" in texts(report)


def test_no_nodules_in_an_incomplete_scan(tmp_path):
    report = report_on(write_dicom(noise(), tmp_path / "scan"), tmp_path, [], ["one lung only", "slices ≥ 5 mm"])
    assert report.content.get_planar_roi_measurement_groups() == []
    assert report.content.get_image_measurement_groups() == []
    assert report.CompletionFlag == "PARTIAL"
    for words in ("No nodules found", "lung-ct", "Incomplete: one lung only", "Incomplete: slices ≥ 5 mm"):
        assert words in texts(report)


def test_a_multi_frame_scan_is_referred_to_by_frame(tmp_path):
    report = report_on(save_dicom([enhanced(dicom_slices(noise()))], tmp_path / "scan"), tmp_path)
    assert [image.referenced_frame_numbers for image in best_slices(report)] == [[4], [1]]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_what_an_anonymiser_leaves_is_accepted(tmp_path):
    scan = write_dicom(noise(), tmp_path / "scan", PatientName=None, PatientSex="ANON", PatientBirthDate="REMOVED")
    report = report_on(scan, tmp_path)
    assert (report.PatientID, report.PatientName, report.PatientSex) == ("P123", "", "")


def test_what_cannot_be_reported_on_is_refused_early(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="give the DICOM series"):
        require_reportable(series_in(write_volume(noise(), tmp_path / "scan.nii")))
    with pytest.raises(UserError, match="FrameOfReferenceUID"):
        require_reportable(series_in(write_dicom(noise(), tmp_path / "bare", FrameOfReferenceUID=None)))
    series = series_in(write_dicom(noise(), tmp_path / "scan"))
    require_reportable(series)
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(UserError, match="dicom-sr"):
        require_reportable(series)


@needs_real_data
def test_a_real_scan(tmp_path):
    nodule = LungNodule((50.0, 10.0, -200.0), 8.0, 0.75, 50, 54, 52)
    report = report_on(SHARED / "data/lidc-scans/train/LIDC-IDRI-0006", tmp_path, [nodule])
    (group,) = report.content.get_planar_roi_measurement_groups()
    np.testing.assert_allclose(group.roi.value, [nodule.centre_mm])
    assert report.PatientID == "LIDC-IDRI-0006"
    assert len(report.get_evidence()) == 133
