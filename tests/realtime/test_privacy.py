"""Two patients who differ only in name must leave the same files."""

import cv2
import pytest

from models.errors import UserError
from realtime.cart import Cart, Settings
from realtime.sources.choice import open_source
from tests.realtime import screens
from tests.realtime.dicom_files import write_ultrasound
from tests.support import NODULE_FRAME, frame_lines

TIMED = ("run.json",)


def exam_of(name, shape):
    """A worklist, then a scan with the name in the banner, beside the scan and in a fan's corner."""
    worklist = screens.screen(screens.rectangle(0, 0, 0, 0))
    for y in range(70, 600, 24):
        screens.write(worklist, f"{name}   thyroid   " * 5, (10, y))
    scans = [screens.screen(screens.SHAPES[shape], NODULE_FRAME + index) for index in range(12)]
    for scan in scans:
        for corner in ((20, 28), (20, 300), *([(150, 100)] if shape == "convex" else [])):
            screens.write(scan, name, corner)
    return [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture in (worklist, *scans)]


@pytest.mark.parametrize("shape", ["linear", "convex"])
def test_a_name_on_the_screen_and_in_dicom_tags_reaches_no_file(detector, tmp_path, caplog, shape):
    outputs = []
    for name in ("DOE^JANE", "ROE^MARY"):
        source = write_ultrasound(tmp_path / "loop.dcm", exam_of(name, shape), PatientName=name, PatientID=name)
        cart = Cart(open_source(source), detector, Settings(out=tmp_path / name))
        list(cart.exams([cart.snapshot]))
        files = {str(p.relative_to(tmp_path / name)): p.read_bytes() for p in (tmp_path / name).rglob("*.*")}
        assert not any(name.encode() in content for content in files.values())
        assert name not in caplog.text
        assert frame_lines(tmp_path / name)[-1]["nodules"]
        outputs.append({file: content for file, content in files.items() if file not in TIMED})
    assert {"overlay.mp4", "report.html", "best-frames/1.jpg", "snapshots/1.jpg"} <= outputs[0].keys()
    assert [file for file, content in outputs[0].items() if content != outputs[1][file]] == []


@pytest.mark.parametrize("url", ["admin:hunter2@127.0.0.1/stream", "rtsp:/admin:hunter2@127.0.0.1"])
def test_a_mistyped_url_is_not_repeated(url):
    with pytest.raises(UserError, match="scheme") as refusal:
        open_source(url)
    assert "hunter2" not in str(refusal.value)
