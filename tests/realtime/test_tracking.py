import functools
import pickle

import cv2
import msgspec
import numpy as np
import pytest

from models.card import Levels, Sensitivities, Thresholds
from models.processing import Detections, Region, preprocess
from realtime.sources.phantom import SCAN_AREA
from realtime.tracking.freeze import is_repeat
from realtime.tracking.protocol import Observation
from realtime.tracking.scene import SceneChange
from realtime.tracking.video import VideoTracker
from tests.support import NODULE_FRAME, PHANTOM, read_video, write_video

THRESHOLDS = Thresholds(show=0.5, keep=0.3)
VIEW = Region(0, 0, 896, 896)  # four source pixels to one of the picture
TISSUE = cv2.normalize(cv2.GaussianBlur(np.random.default_rng(0).random((224, 1200)), (0, 0), 2), None, 20, 220, 32)


def at(*lefts, score=0.9, width=100):
    boxes = np.array([[x, 200, x + width, 280] for x in lefts], np.float32).reshape(-1, 4)
    return Detections(boxes, np.full(len(lefts), score, np.float32), np.ones((len(lefts), 1), np.float32))


@functools.cache
def speckle(draw):
    return cv2.resize(np.random.default_rng(draw).normal(0, 3, (75, 75)), (224, 224))


def live(time_s, moved_px=0):
    """Tissue that has moved to the right, under speckle that differs from one moment to the next."""
    start = 500 - round(moved_px / 4)
    return (TISSUE[:, start : start + 224] + speckle(round(time_s * 60) % 61)).clip(0, 255).astype(np.uint8)


def verdicts(scene, times_s, picture=live, tracker=None):
    tracker = tracker or VideoTracker(THRESHOLDS)
    return [tracker.update(Observation(scene(t), t, picture(t), VIEW)) for t in times_s]


def clock(seconds, fps=30):
    return [index / fps for index in range(round(seconds * fps))]


def follow(scene, seconds, fps=30, **options):
    return [verdict.nodules for verdict in verdicts(scene, clock(seconds, fps), **options)]


def ids(frames):
    return {nodule.id for frame in frames for nodule in frame}


def still_ids(tracker, score):
    return [n.id for n in tracker.update(Observation(at(100, score=score), 0, live(0), VIEW, still=True)).nodules]


@pytest.mark.parametrize("fps", [5, 10, 30, 60])
def test_moving_nodules_keep_their_ids_through_a_brief_miss(fps):
    frames = follow(lambda t: at() if 1 <= t < 1.3 else at(20 + 60 * t, 700 - 60 * t), 3, fps)
    assert ids(frames) == {1, 2}
    assert len(frames[int(0.3 * fps)]) == 2
    assert [nodule.id for nodule in frames[-1]] == [1, 2]
    assert frames[-1][0].box[0] == pytest.approx(20 + 60 * (3 - 1 / fps), abs=2)


def test_dropped_frames_change_neither_id_nor_place():
    times_s = [t for t, kept in zip(clock(4, 60), np.random.default_rng(0).random(240) < 0.15, strict=True) if kept]
    frames = [v.nodules for v in verdicts(lambda t: at(20 + 150 * t), times_s, lambda t: live(t, 150 * t))]
    assert ids(frames) == {1}
    assert frames[-1][0].box[0] == pytest.approx(20 + 150 * times_s[-1], abs=5)


def test_a_source_slower_than_the_memory_still_gets_an_id():
    assert ids(follow(lambda t: at(100), 5, fps=1)) == {1}


def test_a_pause_or_a_reset_ends_tracks():
    tracker = VideoTracker(THRESHOLDS)
    assert ids(v.nodules for v in verdicts(lambda t: at(100), clock(1), tracker=tracker)) == {1}
    assert ids(v.nodules for v in verdicts(lambda t: at(100), [5 + t for t in clock(1)], tracker=tracker)) == {2}
    tracker.reset()
    assert ids(v.nodules for v in verdicts(lambda t: at(100), [6 + t for t in clock(1)], tracker=tracker)) == {3}


def test_a_nodule_that_returns_later_gets_a_new_id_and_no_box_meanwhile():
    frames = follow(lambda t: at() if 1 <= t < 3 else at(100), 4)
    assert (ids(frames[:30]), ids(frames[35:90]), ids(frames[90:])) == ({1}, set(), {2})


def test_flashes_and_weak_detections_start_nothing():
    assert ids(follow(lambda t: at(100) if round(t * 30) % 6 == 0 else at(), 3)) == set()
    assert ids(follow(lambda t: at(100, score=0.4), 3)) == set()


def test_a_doubtful_nodule_is_shown_later_than_a_clear_one():
    clear, doubtful = ([bool(f) for f in follow(lambda t, s=s: at(100, score=s), 1)].index(True) for s in (0.9, 0.55))
    assert 2 < clear < 6 < 12 < doubtful


def test_weak_detections_continue_a_track():
    assert [nodule.id for nodule in follow(lambda t: at(100, score=0.9 if t < 1 else 0.35), 3)[-1]] == [1]


def test_jitter_is_smoothed():
    jitter = iter(np.random.default_rng(0).normal(0, 6, 90))
    assert np.std([frame[0].box[0] for frame in follow(lambda t: at(100 + next(jitter)), 3)[30:]]) < 3


def test_a_box_goes_with_a_probe_that_jerks_further_than_the_nodule_is_wide():
    def moved_px(t):
        return 120 * (t >= 1) + 80 * (t >= 1.5)

    frames = follow(
        lambda t: at() if 1.4 < t < 1.8 else at(100 + moved_px(t), width=60), 2, picture=lambda t: live(t, moved_px(t))
    )
    assert ids(frames) == {1}
    assert [frames[index][0].box[0] for index in (30, 45, 59)] == pytest.approx([220, 300, 300], abs=8)


def test_a_view_that_changes_is_not_taken_for_motion():
    tracker, narrow = VideoTracker(THRESHOLDS), Region(200, 0, 896, 896)
    verdicts(lambda t: at(400), clock(1), tracker=tracker)
    (nodule,) = tracker.update(Observation(at(), 1, cv2.resize(live(1)[:, 50:], (224, 224)), narrow)).nodules
    assert nodule.box == pytest.approx((400, 200, 500, 280), abs=8)


def test_a_box_never_leaves_the_view():
    frames = follow(lambda t: at(790) if t < 1 else at(), 2, picture=lambda t: live(t, 1500 * np.clip(t - 1, 0, 0.3)))
    assert all(790 - 8 < nodule.box[0] < nodule.box[2] <= VIEW.x1 for frame in frames for nodule in frame)
    assert ids(frames) == {1}


def test_nothing_grows_as_tracks_come_and_go():
    tracker, rng, sizes = VideoTracker(THRESHOLDS), np.random.default_rng(0), []
    for second in range(200):
        for t in clock(1, 5):
            found = at(100 + 200 * (second % 3), rng.uniform(0, 790))
            verdict = tracker.judge(Observation(found, second + t, None, VIEW), SceneChange())
        sizes.append(sum(len(pickle.dumps(track)) for track in tracker._linker._tracks))
    assert verdict.nodules[-1].id > 150
    assert max(sizes[100:]) <= 1.5 * max(sizes[:100])


def grabbed(time_s):
    """A frozen picture, under a grabber's noise and a moving caliper."""
    noise = np.random.default_rng(round(time_s * 60)).normal(np.sin(time_s), 1.5, (224, 224))
    picture = (live(0) + noise).clip(0, 255).astype(np.uint8)
    cv2.drawMarker(picture, tip := (60 + round(30 * time_s), 120), 255, markerSize=9)
    return cv2.line(picture, (30, 60), tip, 255)


@pytest.mark.parametrize("fps", [5, 30])
def test_a_nodule_keeps_its_id_and_a_steady_box_through_a_freeze(fps):
    def scene(t):
        return at(100) if t < 1.5 or t >= 4 else at(500, score=0.9 * (round(t * fps) % 2))  # the caliper's doing

    results = verdicts(scene, clock(5, fps), lambda t: grabbed(t) if 1 <= t < 4 else live(t + 0.1, 8 * (t >= 4)))
    assert [v.frozen for v in results] == [1.25 <= t < 4 for t in clock(5, fps)]
    assert len({v.nodules for v in results if v.frozen}) == 1
    assert all([nodule.id for nodule in v.nodules] == [1] for v in results[fps // 2 :])


@pytest.mark.parametrize(("score", "shown"), [(0.48, set()), (0.51, {1})])
def test_a_frozen_picture_is_judged_as_a_still(score, shown):
    assert ids(follow(lambda t: at(100, score=score), 3, 10, picture=grabbed)) == shown
    assert set(still_ids(VideoTracker(THRESHOLDS), score)) == shown


def test_a_slow_scanner_behind_a_fast_grabber_is_live_and_its_repeats_are_no_evidence():
    def scanned(t):
        return live(int(t * 15 + 1e-6) / 15)

    results = verdicts(lambda t: at(100), clock(1, 60), scanned)
    assert not any(v.frozen for v in results)
    assert [v.nodules for v in results[::4]] == follow(lambda t: at(100), 1, 15)
    assert ids(follow(lambda t: at(100) if t < 0.2 else at(), 1, 60, picture=lambda t: live(int(t * 5) / 5))) == set()


def frozen_flags(screens):
    pictures = iter([preprocess(SCAN_AREA.crop(screen), 224) for screen in screens])
    return [v.frozen for v in verdicts(lambda t: at(), clock(len(screens) / 30), lambda t: next(pictures))]


def test_a_probe_held_still_is_not_frozen(monkeypatch):
    monkeypatch.setattr("realtime.sources.phantom._view", lambda _: Region(500, 8, 1100, 488))
    assert not any(frozen_flags([PHANTOM.screen(index) for index in range(20)]))


@pytest.mark.parametrize("codec", ["libx264", "mpeg4", "mjpeg"])  # mpeg4 has a key frame in every 12
def test_a_freeze_outlasts_noise_and_compression(tmp_path, codec):
    rng, screen = np.random.default_rng(0), PHANTOM.screen(NODULE_FRAME)
    noisy = [(screen + rng.integers(-4, 5, screen.shape)).clip(0, 255).astype(np.uint8) for _ in range(27)]
    flags = frozen_flags([screen for _, screen in read_video(write_video(tmp_path / "a.mkv", noisy, codec=codec))])
    assert all(flags[10:])


def test_is_repeat():
    assert is_repeat(grabbed(0), grabbed(3))
    assert not is_repeat(live(0), live(0, moved_px=8))


def test_stills_are_judged_alone_with_new_ids():
    tracker = VideoTracker(THRESHOLDS)
    assert [still_ids(tracker, score) for score in (0.9, 0.9, 0.49, 0.5)] == [[1], [2], [], [3]]


def test_sensitivity_may_change_at_any_frame():
    tracker = VideoTracker(THRESHOLDS)
    for start, picture in ((0, live), (10, lambda t: live(0))):
        shown = []
        for second, tracker.sensitivity in enumerate(("low", "normal", "high"), start):
            found = verdicts(lambda t: at(100, score=0.44), [second + t for t in clock(1, 10)], picture, tracker)
            shown.append(len(found[-1].nodules))
        assert shown == [0, 0, 1]
        tracker.reset()


def test_old_and_new_cards_follow_an_edit_of_show_or_keep():
    table = Sensitivities(still=Levels(0.7, 0.6, 0.5), video=Levels(0.6, 0.5, 0.4))
    assert Thresholds(0.6, 0.5, table).at("high", "video").show == 0.4
    for card in (Thresholds(0.6, 0.3, table), msgspec.json.decode('{"show": 0.6, "keep": 0.3}', type=Thresholds)):

        def last_shown(scene, card=card, **edit):
            return bool(follow(scene, 2, 10, tracker=VideoTracker(msgspec.structs.replace(card, **edit)))[-1])

        clear, fading = (lambda t: at(100, score=0.7)), (lambda t: at(100, score=0.7 if t < 1 else 0.35))
        assert [last_shown(clear), last_shown(clear, show=0.9), last_shown(clear, show=1.0)] == [True, False, False]
        assert [last_shown(fading), last_shown(fading, keep=0.55)] == [True, False]
        assert last_shown(lambda t: at(100, score=0.17), show=0.1)
