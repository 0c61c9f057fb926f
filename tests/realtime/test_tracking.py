import numpy as np
import pytest

from models.card import Thresholds
from models.processing import Detections
from realtime.tracking.protocol import Observation
from realtime.tracking.video import VideoTracker


def at(*lefts, score=0.9):
    boxes = np.array([[x, 0, x + 100, 80] for x in lefts], np.float32).reshape(-1, 4)
    return Detections(boxes, np.full(len(lefts), score, np.float32), np.ones((len(lefts), 1), np.float32))


def follow(scene, seconds, fps=30):
    tracker = VideoTracker(Thresholds(show=0.5, keep=0.3))
    return [
        tracker.update(Observation(scene(i / fps), i / fps, None, None)).nodules for i in range(round(seconds * fps))
    ]


def ids(frames):
    return {nodule.id for frame in frames for nodule in frame}


@pytest.mark.parametrize("fps", [5, 10, 30, 60])
def test_moving_nodules_keep_their_ids_through_a_brief_miss(fps):
    frames = follow(lambda t: at() if 1 <= t < 1.3 else at(60 * t, 500 - 60 * t), 3, fps)
    assert ids(frames) == {1, 2}
    assert len(frames[int(0.3 * fps)]) == 2
    assert [nodule.id for nodule in frames[-1]] == [1, 2]
    assert frames[-1][0].box[0] == pytest.approx(60 * (3 - 1 / fps), abs=2)


def test_a_source_slower_than_the_memory_still_gets_an_id():
    assert ids(follow(lambda t: at(0), 5, fps=1)) == {1}


def test_a_nodule_that_returns_later_gets_a_new_id_and_no_box_meanwhile():
    frames = follow(lambda t: at() if 1 <= t < 3 else at(0), 4)
    assert (ids(frames[:30]), ids(frames[35:90]), ids(frames[90:])) == ({1}, set(), {2})


def test_flashes_and_weak_detections_start_nothing():
    assert ids(follow(lambda t: at(0) if round(t * 30) % 6 == 0 else at(), 3)) == set()
    assert ids(follow(lambda t: at(0, score=0.4), 3)) == set()


def test_weak_detections_continue_a_track():
    assert [nodule.id for nodule in follow(lambda t: at(0, score=0.9 if t < 1 else 0.35), 3)[-1]] == [1]
