"""What holds for any sequence of detections, frame rates, probe movements and freezes."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.card import Thresholds
from models.processing import Detections, Region
from realtime.tracking.linking import MAX_GAP_S
from realtime.tracking.protocol import Observation
from realtime.tracking.scene import SceneChange
from realtime.tracking.track import COAST_S
from realtime.tracking.video import VideoTracker
from tests.strategies import regions, scores

THRESHOLDS = Thresholds(show=0.5, keep=0.3)
VIEW = Region(0, 0, 400, 400)
BOXES = regions(max_corner=200, min_side=40, max_side=200)
STEPS_S = st.sampled_from([1 / 30, 1 / 60, 0.1, 0.2, 0.0, 1.5 * MAX_GAP_S])
LIVE = SceneChange(frozen=False, repeat=False, shift=(0.0, 0.0))
CHANGES = st.one_of(
    st.just(LIVE),
    st.tuples(st.floats(-60, 60), st.floats(-60, 60)).map(lambda shift: LIVE._replace(shift=shift)),
    st.booleans().map(lambda frozen: LIVE._replace(repeat=True, frozen=frozen)),
)


class Shot(NamedTuple):
    """Frames on which the detector gives the same answer."""

    found: list[tuple[float, Region]]
    frames: int
    step_s: float
    change: SceneChange = LIVE


def exams(score=scores):
    shots = st.builds(Shot, st.lists(st.tuples(score, BOXES), max_size=3), st.integers(1, 8), STEPS_S, CHANGES)
    return st.lists(shots, min_size=1, max_size=6)


def shown(exam):
    """Each frame's nodules."""
    tracker, time_s, frames = VideoTracker(THRESHOLDS), 0.0, []
    for found, count, step_s, change in exam:
        rows = np.array([(score, *box) for score, box in sorted(found, reverse=True)], np.float32).reshape(-1, 5)
        detections = Detections(rows[:, 1:], rows[:, 0], np.ones((len(rows), 1), np.float32))
        for _ in range(count):
            time_s += step_s
            frames.append(tracker.judge(Observation(detections, time_s, None, VIEW), change).nodules)
    return frames


def ids(frames):
    return {nodule.id for frame in frames for nodule in frame}


@given(exams())
def test_boxes_stay_whole_and_in_view_and_ids_count_up_without_twins(exam):
    frames = shown(exam)
    for nodule in itertools.chain(*frames):
        x0, y0, x1, y1 = nodule.box
        assert VIEW.x0 <= x0 < x1 <= VIEW.x1
        assert VIEW.y0 <= y0 < y1 <= VIEW.y1
        assert 0 <= nodule.score <= 1
    assert all(len(ids([frame])) == len(frame) for frame in frames)
    assert sorted(ids(frames)) == list(range(1, len(ids(frames)) + 1))


@given(exams(score=st.floats(0, 0.999 * THRESHOLDS.at("normal", "video").show)))
def test_weak_detections_alone_show_nothing(exam):
    assert not any(shown(exam))


@given(exams())
def test_boxes_go_once_nothing_is_detected(exam):
    assert not shown([*exam, Shot([], 3, COAST_S / 2)])[-1]


@given(exams(), BOXES, st.integers(5, 60))
def test_after_a_long_gap_a_steady_nodule_has_one_new_id_at_any_frame_rate(exam, box, fps):
    frames = shown([*exam, Shot([], 1, 1.5 * MAX_GAP_S), Shot([(0.9, box)], fps, 1 / fps)])
    assert len(ids(frames[-fps:])) == 1
    assert ids(frames[-fps:]).isdisjoint(ids(frames[:-fps]))
    assert frames[-1][0].box == pytest.approx(box, abs=0.01)
