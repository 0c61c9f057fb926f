"""The browser's camera, or the server's capture device. Nothing of either is saved."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from demo.camera import BrowserCamera
from demo.equipment import Equipment
from demo.stage import Caption
from demo.tabs.ultrasound import SHOWN_SIDE
from demo.turns import taking_turn
from demo.visits import Run
from models.boxes import Pixels
from models.card import Sensitivity
from models.processing import Region
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.sinks.overlay import Overlay

CAMERA, DEVICE = "Browser's camera", "Server's device"
OVERLAY = Overlay()


def watch(equipment: Equipment, run: Run, model: str, sensitivity: Sensitivity, source: str) -> str:
    pipeline_of = partial(Pipeline, detector=equipment.detectors[model], sensitivity=sensitivity)
    if source == DEVICE and equipment.device:
        with taking_turn(equipment.device_in_use, "another visitor is using the server's device; try again later"):
            _follow(run, pipeline_of(equipment.device), partial(OVERLAY.draw_scan, max_side=SHOWN_SIDE))
    else:
        with closing(BrowserCamera()) as run.camera:
            run.on_stop(run.camera.close)
            run.show(Caption(text="Waiting for the camera", running=True, camera=True))
            _follow(run, pipeline_of(run.camera), _draw_own)
    run.show(Caption(text="Stopped. Nothing was saved."))
    return ""


def _follow(run: Run, pipeline: Pipeline, draw: Callable[[TrackedFrame], Pixels]) -> None:
    run.on_stop(pipeline.stop)
    is_camera = run.camera is not None
    with closing(pipeline.pipelined()) as frames:
        for tracked in frames:
            caption = Caption(text=_describe(tracked), running=True, live=True, camera=is_camera)
            if is_camera:
                caption.camera_ms = 1000 * tracked.frame.time_s
            elif tracked.frame.has_signal:
                caption.age_ms = 1000 * (time.perf_counter() - tracked.frame.captured_s)
            run.show(caption, partial(draw, tracked))


def _draw_own(tracked: TrackedFrame) -> Pixels:
    """Without a scan, visitors see all of their own camera's picture, which tells them if it is the right one."""
    if tracked.scan_area:
        return OVERLAY.draw_scan(tracked, SHOWN_SIDE)
    whole = Region.whole(tracked.frame.image)
    return OVERLAY.draw(tracked, whole, whole.size)


def _describe(tracked: TrackedFrame) -> str:
    if tracked.scan_area is None:
        return "No scan in the picture" if tracked.frame.has_signal else "No signal"
    count = len(tracked.nodules)
    return f"{count or 'No'} nodule{'s' * (count > 1)} in view"
