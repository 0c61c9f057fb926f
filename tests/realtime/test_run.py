"""`python -m realtime.run`, as users call it."""

import csv
import json
import signal
import subprocess
import time

import av
import cv2
import numpy as np
import pytest

from realtime.sources.phantom import SCAN_AREA
from tests.support import (
    NODULE_FRAME,
    PHANTOM,
    assert_one_line_error,
    command_line,
    frame_lines,
    read_video,
    run,
    sweep,
    worklist,
    write_video,
)


def checked_summary(folder):
    """run.json, once every file is known to be valid and to agree with it."""
    summary, lines = json.loads((folder / "run.json").read_text()), frame_lines(folder)
    assert [line["frame"] for line in lines] == list(range(summary["frames"]))
    assert len(read_video(folder / "overlay.mp4")) == summary["frames"]
    assert {int(row["id"]) for row in table(folder)} == {n["id"] for line in lines for n in line["nodules"]}
    assert (folder / "report.html").read_text().endswith("</html>")
    return summary


def table(folder):
    return list(csv.DictReader((folder / "nodules.csv").read_text().splitlines()))


def test_the_phantom_leaves_every_file_in_a_dated_folder(tmp_path):
    result = run("realtime.run", "--source", "phantom", cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()
    summary, report = checked_summary(folder), (folder / "report.html").read_text()
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith(f"{folder.relative_to(tmp_path)}/report.html\n")
    assert [summary[key] for key in ("status", "frames", "dropped", "nodules")] == ["complete", 300, 0, 2]
    np.testing.assert_allclose(frame_lines(folder)[100]["nodules"][0]["box"], PHANTOM.true_boxes(100)[0], atol=12)
    assert report.count("data:image/jpeg") == 2
    assert all(words in report for words in ("simulated", "not a medical device"))
    assert "malignancy" not in (report + (folder / "nodules.csv").read_text()).lower()
    with av.open(folder / "overlay.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        np.testing.assert_allclose((codec.width, codec.height), SCAN_AREA.size, atol=10)


def test_a_worklist_is_saved_blank_and_timing_is_kept(tmp_path):
    times_s = [0, 0.1, 0.2, 0.25, 0.6, 0.7, 1.5, 1.6]
    clip = write_video(tmp_path / "DOE JANE.mp4", [worklist()] * 2 + sweep(4) + [worklist()] * 2, times_s)
    run("realtime.run", "--source", clip, "--out", tmp_path / "out", check=True)
    lines, video = frame_lines(tmp_path / "out"), read_video(tmp_path / "out/overlay.mp4")
    assert [line.get("no_scan", False) for line in lines] == [True] * 2 + [False] * 4 + [True] * 2
    assert [len(line["nodules"]) for line in lines[-3:]] == [1, 0, 0]
    np.testing.assert_allclose([[line["time_s"] for line in lines], [t for t, _ in video]], [times_s] * 2, atol=1e-3)
    assert [picture[:150].max() < 10 for _, picture in video] == ["no_scan" in line for line in lines]
    assert "DOE" not in (tmp_path / "out/report.html").read_text().split("<img")[0]


def test_nothing_found_is_not_said_when_nothing_was_examined(tmp_path):
    cv2.imwrite(str(tmp_path / "list.png"), worklist())
    result = run("realtime.run", "--source", tmp_path / "list.png", "--out", tmp_path / "out")
    assert checked_summary(tmp_path / "out")["no_scan_frames"] == 1
    assert "NO SCAN" in result.stdout
    assert "No nodule found" not in (tmp_path / "out/report.html").read_text()


def test_stills_are_judged_alone_and_their_names_stay_text(tmp_path):
    for name, scale in (("=1+1 <b>.png", 1), ("odd size.png", 0.777)):
        cv2.imwrite(str(tmp_path / name), cv2.resize(PHANTOM.screen(NODULE_FRAME), None, fx=scale, fy=scale))
    out = tmp_path / "résultats 1"
    run("realtime.run", "--source", tmp_path, "--out", out, "--organ", "breast", "--estimate-malignancy", check=True)
    assert checked_summary(out)["nodules"] == 2
    assert [line["name"] for line in frame_lines(out)] == ["=1+1 <b>.png", "odd size.png"]
    assert table(out)[0]["name"] == "'=1+1 <b>.png"
    assert 0 < float(table(out)[0]["malignancy_estimate"]) < 1
    assert ".png" not in (out / "report.html").read_text()


def test_frames_before_a_truncation_keep_their_results(tmp_path):
    clip = write_video(tmp_path / "clip.mp4", sweep(60), movflags="faststart")
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    assert_one_line_error(run("realtime.run", "--source", clip, "--out", tmp_path / "out"), "cut off")
    summary = checked_summary(tmp_path / "out")
    assert (summary["status"], summary["nodules"]) == ("failed", 1)


def started_long_run(tmp_path):
    (tmp_path / "frames").mkdir()
    cv2.imwrite(str(tmp_path / "frame.png"), PHANTOM.screen(NODULE_FRAME))
    for index in range(5000):
        (tmp_path / f"frames/{index}.png").symlink_to(tmp_path / "frame.png")
    arguments = "--source", tmp_path / "frames", "--fps", 30, "--out", tmp_path / "out"
    process = subprocess.Popen(command_line("realtime.run", *arguments), stderr=subprocess.PIPE)
    log = tmp_path / "out/frames.jsonl"
    while process.poll() is None and not (log.exists() and log.read_text().count("\n") > 70):
        time.sleep(0.05)
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_leaves_valid_files(tmp_path, stop):
    process = started_long_run(tmp_path)
    process.send_signal(stop)
    assert process.communicate(timeout=60) == (None, b"")
    summary = checked_summary(tmp_path / "out")
    assert (process.returncode, summary["status"], summary["nodules"]) == (130, "stopped", 1)
    assert summary["frames"] < 5000


def test_the_log_and_the_video_survive_a_kill_and_give_the_report(tmp_path):
    process = started_long_run(tmp_path)
    process.kill()
    process.communicate()
    assert len(frame_lines(tmp_path / "out")) > 70
    assert len(read_video(tmp_path / "out/overlay.mp4")) >= 30
    run("realtime.report", tmp_path / "out", check=True)
    assert [row["id"] for row in table(tmp_path / "out")] == ["1"]
    assert (tmp_path / "out/report.html").read_text().count("data:image/jpeg") == 1


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("missing.mp4", None, "does not exist"),
        ("empty.mp4", b"", "is empty"),
        ("words.mp4", b"not a video at all\n" * 99, "not a video"),
        ("notes.txt", b"FFmpeg can play a text file\n" * 999, "holds no video"),
        ("empty.png", b"", "not a picture"),
        ("cut.jpg", cv2.imencode(".jpg", PHANTOM.screen(0))[1].tobytes()[:30_000], "cut off"),
        ("scan.dcm", bytes(128) + b"DICM" + bytes(99), "cut off"),
        (".", None, "holds no pictures"),
        ("/dev/video987", None, "plug the grabber in"),
        ("/dev/null", None, "not a video capture device"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_source_is_one_line_and_leaves_nothing(tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert_one_line_error(run("realtime.run", "--source", name, cwd=tmp_path), words)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--estimate-malignancy", "--organ", "thyroid"], "breast"),
        (["--max-frames", 0], "1 or more"),
        (["--max-frames", "many"], "--max-frames"),
        (["--colour"], "--colour"),
        (["--fps", 30], "folder of pictures"),
        (["--model", "kidney"], "ultrasound"),
        (["--backend", "eager", "--precision", "int8"], "--precision"),
    ],
)
def test_a_bad_option_is_one_line(tmp_path, arguments, words):
    assert_one_line_error(run("realtime.run", "--source", "phantom", *arguments, cwd=tmp_path), words)


def test_earlier_results_are_never_overwritten(tmp_path):
    arguments = "realtime.run", "--source", "phantom", "--out", tmp_path, "--no-record", "--max-frames"
    run(*arguments, 5, check=True)
    assert_one_line_error(run(*arguments, 9), "earlier results")
    assert len(frame_lines(tmp_path)) == 5
    assert not (tmp_path / "overlay.mp4").exists()
