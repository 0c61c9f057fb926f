"""What a run leaves on disk, however it ends."""

import base64
import csv
import gc
import io
import json
import re
import resource
import tracemalloc

import cv2
import pytest
from PIL import Image

from realtime import UserError, load_detector, report
from realtime.cart import Cart, Settings
from realtime.pipeline import Pipeline
from realtime.records import Frame, TrackedFrame, TrackedNodule
from realtime.results import Results
from realtime.sinks.overlay import Overlay
from realtime.sources.choice import open_source
from realtime.sources.phantom import SCAN_AREA, Phantom
from tests.support import NODULE_FRAME, PHANTOM, frame_lines, read_video

SCREEN = PHANTOM.screen(NODULE_FRAME)
FILE_SIZE = resource.RLIMIT_FSIZE  # a write past it fails as on a full disk


def shown(index, *ids, score=0.8, area=SCAN_AREA, **flags):
    nodules = tuple(TrackedNodule(id_, (300.0, 200.0, 400.0, 260.0), score, (0.5, 0.5)) for id_ in ids)
    return TrackedFrame(index, Frame(SCREEN, index / 10), area, nodules, **flags)


def consume(detector, folder, frames, record=False):
    return Results(folder, Pipeline(PHANTOM, detector), Overlay(), record).consume(frames)


def table(folder):
    return list(csv.DictReader((folder / "nodules.csv").read_text().splitlines()))


def test_a_frozen_picture_counts_once_and_doppler_is_flagged(detector, tmp_path):
    frames = [shown(index, 1) for index in range(11)]
    frames += [shown(index, 1, 2, frozen=True) for index in range(11, 90)]
    frames += [shown(90, 3, doppler=True)]
    consume(detector, tmp_path, frames)
    rows = [(row["frames"], row["seen_s"], row["doppler"]) for row in table(tmp_path)]
    assert rows == [("11", "1.000", "0"), ("1", "0.000", "0"), ("1", "0.000", "1")]
    assert "Colour Doppler: 1 frame" in (tmp_path / "report.html").read_text()


def test_a_long_report_shrinks_its_later_pictures_and_needs_no_other_file(detector, tmp_path, monkeypatch):
    monkeypatch.setattr("realtime.findings.MAX_FULL_SIZE", 2)
    consume(detector, tmp_path, [shown(index, index + 1) for index in range(3)])
    page = (tmp_path / "report.html").read_text()
    sources = [source.removeprefix("data:image/jpeg;base64,") for source in re.findall(r'src="([^"]*)"', page)]
    assert [max(Image.open(io.BytesIO(base64.b64decode(source))).size) for source in sources] == [560, 560, 200]
    assert "after the first 2 are thumbnails" in page


def test_the_saved_picture_is_of_the_best_frame(detector, tmp_path):
    frames = [shown(index, 1, score=0.9 - abs(index - 25) / 100) for index in range(40)]
    frames[25] = TrackedFrame(25, Frame(255 - SCREEN, 2.5), SCAN_AREA, frames[25].nodules)
    consume(detector, tmp_path, frames)
    assert table(tmp_path)[0]["best_frame"] == "25"
    assert cv2.imread(str(tmp_path / "best-frames/1.jpg")).mean() == pytest.approx(
        255 - SCAN_AREA.crop(SCREEN).mean(), abs=5
    )


def test_memory_stays_flat_as_nodules_come_and_go(detector, tmp_path, monkeypatch):
    monkeypatch.setattr("realtime.sinks.pictures.REMEMBERED_IDS", 20)
    small, used = SCAN_AREA._replace(x1=264, y1=134), []

    def frames():
        for index in range(3001):
            if index in (1000, 3000):
                gc.collect()
                used.append(tracemalloc.get_traced_memory()[0])
            yield shown(index, 1 + index // 5, area=small)

    tracemalloc.start()
    assert consume(detector, tmp_path, frames()).nodules == 601
    tracemalloc.stop()
    assert used[1] - used[0] < 30_000


def test_a_long_wait_for_the_first_scan_is_recorded_as_it_passes(detector, tmp_path):
    def frames():
        yield from (shown(index, area=None) for index in range(90))
        assert len(read_video(tmp_path / "overlay.mp4")) >= 70
        yield shown(90)

    consume(detector, tmp_path, frames(), record=True)
    assert [picture[:200].mean() > 50 for _, picture in read_video(tmp_path / "overlay.mp4")] == [False] * 90 + [True]


def test_a_rebuilt_report_lists_what_the_run_would_have(detector, tmp_path):
    consume(detector, tmp_path, [shown(index, 1 + index // 20) for index in range(50)])
    with pytest.raises(UserError, match="has its report already"):
        report.main(tmp_path)
    rows = table(tmp_path)
    for name in ("run.json", "nodules.csv", "report.html", "best-frames/3.jpg"):
        (tmp_path / name).unlink()
    with (tmp_path / "frames.jsonl").open("a") as log:
        log.write('{"frame": 50, "ti')  # a power cut
    report.main(tmp_path)
    page, summary = (tmp_path / "report.html").read_text(), json.loads((tmp_path / "run.json").read_text())
    assert table(tmp_path) == rows
    assert [summary[key] for key in ("status", "frames", "nodules", "dropped")] == ["interrupted", 50, 3, None]
    assert (page.count("data:image/jpeg"), "cut short" in page) == (2, True)


@pytest.mark.parametrize(("record", "room_bytes"), [(True, 100_000), (False, 11_000)])
def test_a_full_disk_leaves_files_that_open(detector, tmp_path, record, room_bytes):
    class Small(Phantom):
        def screen(self, index):
            return cv2.resize(PHANTOM.screen(60 + index % 50), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)

    cart, limits = Cart(Small(), detector, Settings(out=tmp_path, record=record)), resource.getrlimit(FILE_SIZE)
    resource.setrlimit(FILE_SIZE, (room_bytes, limits[1]))
    try:
        with pytest.raises(UserError, match="cannot write the results"):
            list(cart.exams())
    finally:
        resource.setrlimit(FILE_SIZE, limits)
    lines = frame_lines(tmp_path)
    assert 30 < len(lines) < 300
    if record:
        assert len(lines) - 32 <= len(read_video(tmp_path / "overlay.mp4")) <= len(lines)
    else:
        report.main(tmp_path)
    assert len(table(tmp_path)) == (tmp_path / "report.html").read_text().count("data:image/jpeg") > 0


def test_exported_ct_slices_have_one_threshold_and_no_sensitivity(tmp_path):
    cv2.imwrite(str(tmp_path / "slice.png"), SCREEN[:64, :64])
    detector = load_detector("lung-ct")
    cart = Cart(open_source(tmp_path / "slice.png"), detector, Settings(out=tmp_path / "out", record=False))
    cart.step_sensitivity(1)
    (exam,) = cart.exams()
    assert "sensitivity" not in frame_lines(exam.folder)[0]
    assert f"from a score of {detector.bundle.card.thresholds.show:.2f}." in (exam.folder / "report.html").read_text()
