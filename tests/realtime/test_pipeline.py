import dataclasses
import itertools
import threading
import time

import numpy as np
import pytest

from models.boxes import box_iou
from models.bundle import open_bundle
from models.errors import UserError
from realtime import NoScanError, track
from realtime.pipeline import Pipeline
from realtime.records import Frame
from realtime.sources.phantom import SCAN_AREA
from realtime.sources.protocol import Source, SourceInfo
from tests.support import NODULE_FRAME, PHANTOM, worklist


class CountingSource(Source):
    def __init__(self, count=None, live=False, fail=False):
        self.info = SourceInfo("test", "test", live=live)
        self.count, self.fail, self.read = count, fail, 0
        self.released = threading.Event()

    def frames(self):
        try:
            for index in itertools.islice(itertools.count(), self.count):
                self.read += 1
                yield Frame(PHANTOM.screen(NODULE_FRAME), float(index))
            if self.fail:
                raise UserError("cable")
        finally:
            self.released.set()


def with_hook(detector, hook, lanes=2, batch_size=1):
    """The real detector, calling `hook(number)` before each inference."""
    calls = itertools.count()

    def backend(picture):
        hook(next(calls))
        return detector.backend(picture)

    def batch(pictures):
        backend.batches.append(len(pictures))
        return [backend(picture) for picture in pictures]

    backend.lanes, backend.name, backend.batch_size, backend.batch, backend.batches = (
        lanes,
        "hooked",
        batch_size,
        batch,
        [],
    )
    return dataclasses.replace(detector, backend=backend)


@pytest.fixture(autouse=True)
def _no_stage_outlives_its_test():
    yield
    assert [thread.name for thread in threading.enumerate() if thread.name.startswith("nodulescope")] == []


def test_the_phantoms_two_nodules_are_boxed_and_followed(detector):
    frames, ids = list(track("phantom", detector)), [set(), set()]
    for tracked in frames:
        for number, box in enumerate(PHANTOM.true_boxes(tracked.index)):
            if box[0] >= SCAN_AREA.x0 and box[2] <= SCAN_AREA.x1:
                hits = [n.id for n in tracked.nodules if box_iou(np.array([n.box]), box[None]) > 0.6]
                assert hits, tracked.index
                ids[number].update(hits)
    assert ids == [{1}, {2}]
    assert {nodule.id for tracked in frames for nodule in tracked.nodules} == {1, 2}


def test_pipelining_changes_no_result_even_when_lanes_finish_out_of_order(detector):
    uneven = with_hook(detector, lambda call: time.sleep(0.02 * (call % 3 == 0)), lanes=3)
    pipelined, sequential = Pipeline(PHANTOM, uneven, 70).pipelined(), Pipeline(PHANTOM, detector, 70).sequential()
    first, second = ([(t.index, t.frame.time_s, t.nodules) for t in frames] for frames in (pipelined, sequential))
    assert first == second
    assert first[-1][2]


@pytest.mark.parametrize("option", [{"sensitivity": "high"}, {"crop": SCAN_AREA}, {"mm_per_pixel": 0.1}])
def test_track_refuses_ultrasound_options_for_ct(option, detector):
    for_ct = dataclasses.replace(detector, bundle=open_bundle("lung-ct"))
    with pytest.raises(UserError, match=f"{next(iter(option))} is for ultrasound"):
        next(track("phantom", for_ct, **option))


class Interrupted(CountingSource):
    """Every fifth frame shows no scan."""

    def frames(self):
        for index, _ in enumerate(super().frames()):
            yield Frame(worklist() if index % 5 == 4 else PHANTOM.screen(70 + index), index / 30)


def test_a_file_runs_in_full_batches_and_loses_no_frame_to_a_later_error(detector):
    batching, results = with_hook(detector, lambda _: None, lanes=1, batch_size=8), []
    for each in (batching, detector):
        results.append([])
        with pytest.raises(UserError, match="cable"):
            results[-1].extend((t.scan_area, t.nodules) for t in Pipeline(Interrupted(19, fail=True), each).pipelined())
    assert batching.backend.batches == [7, 6, 3]
    assert results[0] == results[1]
    assert [area is None for area, _ in results[0]] == [index % 5 == 4 for index in range(19)]


def test_a_live_frame_never_waits_for_a_batch(detector):
    batching = with_hook(detector, lambda _: None, batch_size=8)
    list(Pipeline(CountingSource(live=True), batching, max_frames=5).pipelined())
    assert set(batching.backend.batches) == {1}


def test_stages_overlap_and_a_file_is_read_only_a_little_ahead(detector):
    source, both_lanes = CountingSource(100), threading.Barrier(2, timeout=20)
    pipeline = Pipeline(source, with_hook(detector, lambda call: call < 2 and both_lanes.wait()))
    ahead = [source.read - tracked.index for tracked in pipeline.pipelined()]
    assert (len(ahead), pipeline.dropped) == (100, 0)
    assert 1 < max(ahead) < 25


def test_a_live_source_never_waits_and_gets_its_newest_frame_processed(detector):
    source = CountingSource(200, live=True)
    pipeline = Pipeline(source, with_hook(detector, lambda _: source.released.wait(20)))
    times = [tracked.frame.time_s for tracked in pipeline.pipelined()]
    assert times == sorted(times)
    assert times[-1] == 199
    assert len(times) <= 5  # two lanes, the frame being prepared, and two queues of one
    assert pipeline.dropped == 200 - len(times)


def test_frames_before_a_source_error_come_out_first(detector):
    seen = []
    with pytest.raises(UserError, match="cable"):
        seen.extend(tracked.index for tracked in Pipeline(CountingSource(9, fail=True), detector).pipelined())
    assert seen == list(range(9))


@pytest.mark.parametrize("stage", ["_prepare", "_infer", "_track"])
@pytest.mark.parametrize("live", [False, True])
def test_an_error_in_any_stage_stops_them_all(detector, stage, live):
    source, calls = CountingSource(live=live), itertools.count()
    pipeline = Pipeline(source, detector)
    work = getattr(pipeline, stage)
    setattr(pipeline, stage, lambda item: work(item) if next(calls) != 3 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        list(pipeline.pipelined())
    assert source.released.is_set()


def test_leaving_the_loop_releases_the_source(detector):
    source = CountingSource()
    for _ in Pipeline(source, detector).pipelined():
        break
    assert source.released.is_set()


def test_output_that_is_not_finite_is_an_error_and_not_a_clean_frame(detector):
    def backend(picture):
        output = detector.backend(picture)
        return output._replace(scores=output.scores * np.nan)

    backend.name = "broken"
    with pytest.raises(UserError, match="not finite"):
        dataclasses.replace(detector, backend=backend)(PHANTOM.screen(0))


def test_the_detector_refuses_what_it_cannot_examine(detector):
    screen = PHANTOM.screen(NODULE_FRAME)
    assert len(detector(screen, area=SCAN_AREA)) == 1
    with pytest.raises(NoScanError):
        detector(worklist())
    with pytest.raises(UserError, match="uint8"):
        detector(screen / 255)
    with pytest.raises(UserError, match="not inside"):
        detector(screen, area=(0, 0, 5000, 100))
