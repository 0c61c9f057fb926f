"""A scan, from the command or the API to its results."""

import dataclasses
import json
import math

import cv2
import numpy as np
import pytest

from models.ct_processing import to_window
from realtime import NoScanError, UserError, examine_scan, load_detector, track
from tests.ct.chest import NODULES, centre, chest, head, nearest, read_table, some_slices
from tests.ct.files import flipped, write_dicom, write_volume
from tests.support import SHARED, assert_one_line_error, frame_lines, needs_real_data, read_video, run, worklist


@pytest.fixture(scope="module")
def lung_detector():
    return load_detector("lung-ct")


@pytest.fixture(scope="module")
def phantom_result(lung_detector):
    return examine_scan("phantom-ct", lung_detector)


def test_the_phantoms_nodules_are_found_and_measured_and_its_vessels_are_not(phantom_result):
    assert (len(phantom_result.nodules), phantom_result.incomplete) == (len(NODULES), ())
    for centre_mm, diameter_mm, _ in NODULES:
        found = nearest(phantom_result.nodules, centre_mm)
        assert math.dist(found.centre_mm, centre_mm) < 2
        assert found.diameter_mm == pytest.approx(diameter_mm, rel=0.12)
        assert found.first_slice <= chest().to_voxels(centre_mm)[2] <= found.last_slice


@pytest.mark.parametrize(("name", "axes"), [("dicom", (1, 2)), ("chest.nii.gz", (0, 1)), ("chest.mhd", (2,))])
def test_every_format_and_flip_gives_the_same_nodules(name, axes, tmp_path, lung_detector, phantom_result):
    path = (write_dicom if name == "dicom" else write_volume)(flipped(chest(), axes), tmp_path / name)
    for found, expected in zip(examine_scan(path, lung_detector).nodules, phantom_result.nodules, strict=True):
        assert math.dist(found.centre_mm, expected.centre_mm) < 0.01
        assert found.diameter_mm == pytest.approx(expected.diameter_mm, abs=0.01)


def test_other_pixel_sizes_give_the_same_millimetres(tmp_path, lung_detector):
    hu = np.stack([cv2.resize(section, (480, 300)) for section in chest().hu])
    steps_mm = np.diag([0.7, 0.8, 0])[:2]
    finer = dataclasses.replace(chest(), hu=hu, steps_mm=steps_mm, origins_mm=chest().origins_mm - (0.15, 0.1, 0))
    found = examine_scan(write_volume(finer, tmp_path / "finer.nii"), lung_detector).nodules
    for centre_mm, diameter_mm, _ in NODULES:
        assert math.dist(nearest(found, centre_mm).centre_mm, centre_mm) < 2
        assert nearest(found, centre_mm).diameter_mm == pytest.approx(diameter_mm, rel=0.12)


def test_a_run_writes_files_that_agree_and_all_say_that_slices_are_missing(tmp_path):
    source, out = write_dicom(some_slices(np.r_[:10, 14:96]), tmp_path / "DOE JANE"), tmp_path / "out"
    result = run("realtime.run", "--source", source, "--out", out, "--dicom-sr", check=True)
    summary, rows, lines = json.loads((out / "run.json").read_text()), read_table(out / "nodules.csv"), frame_lines(out)
    assert (summary["status"], summary["frames"], summary["nodules"], len(rows)) == ("incomplete", 92, 4, 4)
    assert len(lines) == len(read_video(out / "overlay.mp4")) == 92
    assert read_table(out / "candidates.csv")[:4] == rows
    points = json.loads((out / "nodules.mrk.json").read_text())["markups"][0]["controlPoints"]
    assert [point["position"] for point in points] == [centre(row) for row in rows]
    for row in rows:
        (box,) = (n["box"] for n in lines[int(row["best_slice"])]["nodules"] if n["id"] == int(row["id"]))
        column, line, _ = chest().to_voxels(centre(row))
        assert box[0] < column < box[2]
        assert box[1] < line < box[3]

    assert "INCOMPLETE: slices are missing" in result.stdout
    for path in out.iterdir():
        assert (b"slices are missing" in path.read_bytes()) == (path.suffix != ".mp4"), path.name
        assert (b"P123" in path.read_bytes()) == (path.suffix == ".dcm"), path.name
    report = (out / "report.html").read_text()
    assert report.count("<img") == 4
    assert "JANE" not in report
    assert summary["seriesuid"] not in report


def test_a_sweep_that_is_cut_short_is_not_a_clean_scan(tmp_path):
    result = run("realtime.run", "--source", "phantom-ct", "--max-frames", 10, "--out", tmp_path, check=True)
    assert "INCOMPLETE: only 10 of 96 slices were examined" in result.stdout
    assert json.loads((tmp_path / "run.json").read_text())["status"] == "stopped"
    assert frame_lines(tmp_path)[0]["incomplete"] == ["only 10 of 96 slices were examined"]
    assert "No nodule found in the examined part" in (tmp_path / "report.html").read_text()


def test_no_lungs_is_said_before_any_fault_in_the_geometry(tmp_path):
    source = write_dicom(head(), tmp_path / "head", ImagePositionPatient=None)
    assert_one_line_error(run("realtime.run", "--source", source, "--out", tmp_path / "out"), "no lungs found")
    assert not (tmp_path / "out").exists()
    with pytest.raises(UserError, match="cannot be used"):
        examine_scan(write_dicom(chest(), tmp_path / "chest", ImagePositionPatient=None))


def test_the_thinnest_whole_chest_series_is_taken_and_named(tmp_path, lung_detector):
    thin_head = dataclasses.replace(head(), origins_mm=head().origins_mm / 5)
    thin_apex = dataclasses.replace(some_slices(np.s_[80:]), origins_mm=chest().origins_mm[80:] / (1, 1, 2))
    for number, volume in enumerate([some_slices(np.s_[1::2]), chest(), thin_head, thin_apex], 1):
        uids = {"StudyInstanceUID": "1.2", "SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number}
        write_dicom(dataclasses.replace(volume, thickness_mm=None), tmp_path / "study" / str(number), **uids)
    result = run("realtime.run", "--source", tmp_path / "study", "--out", tmp_path / "out", "--no-record", check=True)
    assert "Series 2 (2.5 mm, 96 slices) was taken of 4" in result.stdout
    assert "thick slices" in examine_scan(tmp_path / "study", lung_detector, series="1.2.1").incomplete[0]
    with pytest.raises(UserError, match=r"1\.2\.2 is series 2"):
        examine_scan(tmp_path / "study", lung_detector, series="1.2.9")


def test_an_ultrasound_model_is_refused(detector):
    with pytest.raises(UserError, match="--model lung-ct"):
        examine_scan("phantom-ct", detector)


def test_exported_slices_run_in_pixels(tmp_path, lung_detector):
    centre_mm, diameter_mm, _ = NODULES[0]
    column, row, index = chest().to_voxels(centre_mm)
    picture = np.pad(to_window(chest().hu[round(index)]), 60)
    cv2.putText(picture, "DOE^JANE", (4, 16), 0, 0.5, 255)
    cv2.imwrite(str(tmp_path / "1.png"), picture)
    cv2.imwrite(str(tmp_path / "2.png"), np.zeros_like(picture))
    first, blank = track(tmp_path, lung_detector)
    expected = np.add([column, row] * 2, 60.5) + np.repeat([-1, 1], 2) * diameter_mm / 2
    np.testing.assert_allclose(first.nodules[0].box, expected, atol=2)
    assert first.scan_area.y0 > 20
    assert blank.scan_area is None
    with pytest.raises(NoScanError):
        lung_detector(worklist())


@needs_real_data
def test_a_real_scans_nodule_lands_on_its_annotation(lung_detector):
    result = examine_scan(SHARED / "data/lidc-scans/train/LIDC-IDRI-0006", lung_detector)
    (row,) = (r for r in read_table(SHARED / "data/luna16-froc/annotations.csv") if r["seriesuid"] == result.seriesuid)
    found = nearest(result.nodules, centre(row))
    assert math.dist(found.centre_mm, centre(row)) < 1.5
    assert found.diameter_mm == pytest.approx(float(row["diameter_mm"]), abs=1)
    assert not result.incomplete
