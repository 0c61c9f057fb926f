"""Tracking as one call, for programs."""

from collections.abc import Generator
from pathlib import Path

from realtime.detector import Detector, load_detector
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.sources.choice import open_source


def track(
    source: str | int | Path, detector: Detector | None = None, *, fps: float | None = None
) -> Generator[TrackedFrame]:
    """Each frame of `source` with its nodules. Leaving the loop stops every stage.

    `source` and `fps` mean what they do on the command line. A live source skips to its newest
    frame when the loop is slow; a file waits.
    """
    opened = open_source(source, fps)
    yield from Pipeline(opened, detector or load_detector(opened.info.default_model)).pipelined()
