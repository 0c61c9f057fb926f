import shutil

import pytest

from tests.ct.chest import NODULES, chest, head, read_table, some_slices
from tests.ct.files import write_dicom, write_volume
from tests.support import assert_one_line_error, run

CHEST_UID = "1.2.3.4.5.6"
UIDS = {"StudyInstanceUID": "1.2", "SeriesInstanceUID": CHEST_UID}


def run_batch(root, *flags):
    return run("realtime.run", "--source", root / "patients", "--out", root / "out", "--no-record", *flags)


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    root = tmp_path_factory.mktemp("batch")
    patients = root / "patients"
    write_dicom(chest(), patients / "=1+1", **UIDS)
    write_volume(some_slices(slice(0, 20)), patients / "b" / "ct.nii")
    damaged = write_volume(some_slices(slice(76, 96)), patients / "c" / "ct.nii")
    shutil.copy(damaged, root / "whole.nii")
    damaged.write_bytes(damaged.read_bytes()[:5000])
    write_dicom(head(), patients / "d")
    write_dicom(some_slices(slice(0, 12)), patients / "e", PatientID="another", **UIDS)
    (patients / "f").mkdir()
    result = run_batch(root)
    shutil.copytree(root / "out", root / "first")
    return root, result


def test_clean_failed_and_skipped_scans_differ(batch):
    root, result = batch
    assert result.returncode == 1
    assert "failed c/ct.nii" in result.stderr
    rows = read_table(root / "first" / "scans.csv")
    assert [(row["scan"], row["status"], row["nodules"]) for row in rows] == [
        ("'=1+1", "complete", "4"),
        ("b/ct.nii", "incomplete", "0"),
        ("c/ct.nii", "failed", ""),
        ("d", "skipped", ""),
        ("e", "incomplete", "0"),
        ("f", "skipped", ""),
    ]
    assert [row["seriesuid"] for row in rows[:3]] == [CHEST_UID, "b/ct.nii", "c/ct.nii"]
    assert "no lungs found" in rows[3]["detail"]


def test_froc_reads_its_tables(batch, tmp_path):
    out, header = batch[0] / "first", "seriesuid,coordX,coordY,coordZ,diameter_mm\n"
    lines = [f"{CHEST_UID},{x},{y},{z},{diameter_mm}\n" for (x, y, z), diameter_mm, _ in NODULES]
    (tmp_path / "annotations.csv").write_text(header + "".join(lines))
    (tmp_path / "excluded.csv").write_text(header)
    tables = ("--annotations", tmp_path / "annotations.csv", "--excluded", tmp_path / "excluded.csv")
    result = run("trainer.froc", "--findings", out / "candidates.csv", "--series", out / "scans.csv", *tables)
    assert result.stdout.splitlines()[-1] == "CPM 1.000"


def test_it_resumes_with_only_what_failed_or_changed_and_only_with_the_same_settings(batch):
    root, _ = batch
    finished = {path: path.stat().st_mtime_ns for path in (root / "out").glob("*/*")}
    shutil.copy(root / "whole.nii", root / "patients" / "c" / "ct.nii")
    write_volume(chest(), root / "patients" / "b" / "ct.nii")
    assert_one_line_error(run_batch(root, "--precision", "float32"), "begun with precision")
    assert run_batch(root).returncode == 0
    statuses = [row["status"] for row in read_table(root / "out" / "scans.csv")]
    assert statuses == ["complete", "complete", "incomplete", "skipped", "incomplete", "skipped"]
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert len(read_table(root / "out" / "nodules.csv")) == 8
