import dataclasses
import json
import shutil

import cv2
import numpy as np
import pytest

from models.bundle import open_bundle
from models.card import Levels
from models.errors import UserError
from realtime.records import TrackedNodule
from tests.support import read_video, sweep, write_coco
from tests.trainer.tracking_case import contested_video
from trainer import bundling
from trainer.coco import read_coco
from trainer.video import evaluate, sensitivities, sweeps, tune
from trainer.video.clips import find_clips
from trainer.video.intervals import Stretches
from trainer.video.labels import Label, read_labels
from trainer.video.recording import record
from trainer.video.scoring import Showing, score_videos

BOX = (10.0, 20.0, 40.0, 60.0)


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("phantom"), "val", [1, 80, 220])


@pytest.fixture(scope="module")
def video(stills, tmp_path_factory):
    sweeps.main(data=[stills], out=(out := tmp_path_factory.mktemp("sweeps")), fps=6)
    return next(out.glob("*.mp4"))


def test_hota_and_id_switches_equal_trackevals():
    accuracy = score_videos([contested_video(0), contested_video(1)])
    # From TrackEval 1.3.0's MotChallenge2DBox, with the ignored labels as distractors.
    assert accuracy.hota == pytest.approx((0.2866090599628945, 0.3683902014202054, 0.2244745088815669))
    assert accuracy.id_switches == 24


def test_figures_of_a_case_that_can_be_worked_out():
    def nodule(id_, off_px=0):
        return TrackedNodule(id_, (10 + off_px, 20, 40 + off_px, 60), 1, ())

    labels = [Label(frame, 1, BOX, ignored=frame < 2) for frame in range(10)] + [Label(15, 2, BOX)]
    shown = [()] * 20
    shown[0], shown[15], shown[18] = (nodule(1),), (nodule(4, 15),), (nodule(5),)  # ignored, near, false
    shown[5:9] = (nodule(2),), (nodule(2),), (nodule(3),), (nodule(2),)
    accuracy = score_videos([Showing(labels, [frame / 10 for frame in range(20)], shown)])
    assert (accuracy.lesions, accuracy.tracked, accuracy.ids_per_lesion, accuracy.id_switches) == (2, 1, 2, 2)
    assert accuracy.first_box_s == pytest.approx([0.3])
    assert (accuracy.false_tracks_per_minute, accuracy.normal_frames_boxed) == pytest.approx((30, 1 / 9))


@pytest.mark.parametrize(("videos", "drawn"), [(2, "100 stretches of about 4 s"), (100, "100 videos")])
def test_intervals_draw_many_videos_whole_and_a_few_in_stretches(videos, drawn):
    def video(passes):  # of 4 s: every other lesion is tracked, and each of the rest comes with a false track
        labels = [Label(4 * place + 1, number, BOX) for place, number in enumerate(passes)]
        shown = [()] * 4 * len(passes)
        for label in labels:
            shown[label.frame] = (TrackedNodule(label.id, np.add(BOX, label.id % 2 * 99), 1, ()),)
        return Showing(labels, range(len(shown)), shown)

    showings = [video(passes) for passes in np.split(np.arange(100), videos)]
    stretches = Stretches(showings)
    tracked, false = map(dataclasses.astuple, stretches.estimates(score_videos(showings)))
    assert str(stretches) == drawn
    assert tracked == pytest.approx((0.5, 0.4, 0.6), abs=0.015)  # 1.96 standard errors of 0.05
    assert false == pytest.approx((7.5, 6, 9), abs=0.2)


def test_a_video_without_lesions_or_boxes_is_scored():
    accuracy = score_videos([Showing([], [0, 1], [(), ()])])
    assert (accuracy.lesions, accuracy.ids_per_lesion, accuracy.hota.hota) == (0, None, 0)


@pytest.mark.parametrize(
    ("name", "text", "ignored"),
    [
        ("gt.txt", "3,7,10,20,30,40", False),
        ("gt.txt", "3;7;10;20;30;40;1", False),
        ("gt.txt", "\ufeff3,7,10.0,20.0,30.0,40.0,1,1,0.86\r\n\r\n", False),
        ("gt.txt", "3, 7, 10, 20, 30, 40, -1, -1, -1, -1\n", False),
        ("gt.txt", "# frame id\n3 7 10 20 30 40 0 1 1\n", True),
        ("a.json", json.dumps({"fps": 30, "frames": [None, None, {"id": 7, "box": BOX, "fading": True}]}), True),
    ],
)
def test_labels_as_tools_write_them(tmp_path, name, text, ignored):
    (tmp_path / name).write_bytes(text.encode())
    assert read_labels(tmp_path / name) == [Label(2, 7, BOX, ignored)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,1,10,20,30,40", "counts frames from 1"),
        ("1,1,10,20,30", "line 1 is not MOT"),
        ("1,1,10,20,nan,40", "missing number"),
        ("1,-1,10,20,30,40", "no track id"),
        ("1,1,10,20,0,40", "empty box"),
        ("1,1,.1,.2,.3,.4", "fractions"),
        ("1,1,10,20,30,40\n1,1,50,20,30,40", "2 times"),
        ("49,1,10,20,30,40", "labels frame 49"),
    ],
)
def test_faulty_labels_are_refused_with_the_cause(video, tmp_path, text, words):
    (tmp_path / "gt.txt").write_text(text)
    with pytest.raises(UserError, match=words):
        find_clips([video], tmp_path / "gt.txt")


def test_a_sweep_repeats_and_its_labels_lie_on_the_lesions(stills, video, tmp_path):
    sweeps.main(data=[stills], out=tmp_path, fps=6)
    assert (tmp_path / video.name).read_bytes() == video.read_bytes()
    frames, labels = read_video(video), read_labels(video.with_suffix(".txt"))
    assert (len(frames), len(labels), sum(label.ignored for label in labels)) == (48, 32, 8)
    for label in (label for label in labels if not label.ignored):
        x0, y0, x1, y1 = map(round, label.box)
        inside = frames[label.frame][1][y0:y1, x0:x1]
        assert inside[10:-10, 20:-20].mean() < 0.6 * inside[:6, :6].mean()
    with pytest.raises(UserError, match="not an empty folder"):
        sweeps.main(data=[stills], out=tmp_path)
    with pytest.raises(UserError, match="pictures without"):
        sweeps.main(data=[write_coco(tmp_path / "lesions", "val", [80])], out=tmp_path / "new")


def test_a_replay_equals_a_run(video, detector):
    recording = record(*find_clips([video]), detector)
    assert any(recording.as_run.shown)
    assert recording.tracked(detector.bundle.card.thresholds) == recording.as_run


def test_evaluation_prints_figures_and_says_that_they_are_simulated(video, capsys):
    evaluate.main(videos=[video.parent])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "lesions tracked 2 2 2 2" in lines
    assert "95% interval" + " 100%-100%" * 4 in lines
    assert "simulated" in lines[-1]


def test_a_motchallenge_folder_is_read_at_its_own_rate(tmp_path):
    for folder in ("img1", "gt"):
        (tmp_path / folder).mkdir()
    (tmp_path / "gt/gt.txt").write_text("2,1,10,20,30,40,1,1,1\n")
    for number, screen in enumerate(sweep(2), 1):
        cv2.imwrite(str(tmp_path / f"img1/{number:06}.jpg"), screen)
    with pytest.raises(UserError, match="--fps"):
        find_clips([tmp_path])
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=25\n")
    assert [frame.time_s for frame in find_clips([tmp_path])[0].source.frames()] == [0, 0.04]


def test_still_thresholds_halve_and_double_the_false_boxes():
    assert sensitivities.still_levels(np.arange(2, 80, 5) / 100, 0.6) == Levels(0.68, 0.6, 0.38)


def test_tuning_keeps_false_tracks_within_the_budget_and_writes_the_card(stills, video, bundle_copy, tmp_path, capsys):
    shutil.copy(video, tmp_path / "healthy.mp4")
    (tmp_path / "healthy.txt").touch()  # so both lesions are false alarms
    before = open_bundle(bundle_copy).card.thresholds
    tune.main(model=str(bundle_copy), data=[stills], videos=[tmp_path / "healthy.mp4"])
    after = open_bundle(bundle_copy).card.thresholds
    assert (after.show, after.keep) == (before.show, before.keep)
    assert after.sensitivities.video.high > before.at("low", "video").show
    assert (
        next(line for line in capsys.readouterr().out.splitlines() if line.startswith("false")).split()[-3:]
        == ["0"] * 3
    )


def test_bundling_tunes_when_there_are_enough_stills(stills, detector, monkeypatch, caplog):
    validation, shipped = [read_coco(stills)], detector.bundle.card.thresholds
    assert bundling._with_sensitivities(detector, validation) == shipped
    assert "too few" in caplog.text
    for name in ("MIN_LESION_STILLS", "MIN_NORMAL_STILLS", "MAX_STILLS_PER_SET"):
        monkeypatch.setattr(sensitivities, name, 1)
    tuned = bundling._with_sensitivities(detector, validation).sensitivities
    assert tuned.video.normal < shipped.show  # the phantom raises no false alarm
