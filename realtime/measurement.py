"""Times one backend on one source. `realtime.bench` calls this in a process of its own."""

import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from models.boxes import Pixels
from models.card import Precision
from models.errors import UserError
from models.processing import Detections, Region
from realtime.detector import Detector, load_detector
from realtime.latency import LatencyHistogram
from realtime.memory import peak_memory_mb
from realtime.pipeline import Pipeline
from realtime.results import Results
from realtime.sinks.overlay import Overlay
from realtime.sources.choice import open_source
from realtime.sources.protocol import Source

MODEL_ONLY_PICTURES = 200
WARM_UP_CALLS = 10


class Workload(NamedTuple):
    source: str | Path
    fps: float | None
    max_frames: int
    model: str


class Timing(msgspec.Struct):
    frames: int
    fps: float
    latency_ms: dict[str, float]


class Measurement(NamedTuple):
    timings: dict[str, dict[str, Timing]]  # by scope, then by schedule
    peak_memory_mb: float
    detections: list[Detections]  # unthresholded, of the model-only pictures


def measure(workload: Workload, backend: str, precision: Precision) -> Measurement:
    detector = load_detector(workload.model, backend, precision)
    source = open_source(workload.source, workload.fps)
    pictures = _pictures(source, detector, workload.max_frames)
    _time_model(detector, pictures[:1] * WARM_UP_CALLS, pipelined=True)
    repeated = pictures * detector.backend.batch_size  # or a GPU would be done in a few milliseconds
    timings = {
        "model_only": {
            "sequential": _time_model(detector, repeated, pipelined=False),
            "pipelined": _time_model(detector, repeated, pipelined=True),
        },
        "end_to_end": {
            "sequential": _time_run(Pipeline(source, detector, workload.max_frames), pipelined=False),
            "pipelined": _time_run(Pipeline(source, detector, workload.max_frames), pipelined=True),
        },
    }
    detections = [detector.interpret(detector.backend(picture), Region.whole(picture)) for picture in pictures]
    return Measurement(timings, peak_memory_mb(), detections)


def sequential_fps(workload: Workload, backend: str, precision: Precision) -> float:
    """End to end, with one stage after another: the faster schedule for eager, whose threads fill the cores."""
    detector, source = load_detector(workload.model, backend, precision), open_source(workload.source, workload.fps)
    _time_run(Pipeline(source, detector, WARM_UP_CALLS), pipelined=False)
    return _time_run(Pipeline(source, detector, workload.max_frames), pipelined=False).fps


def _pictures(source: Source, detector: Detector, max_frames: int) -> list[Pixels]:
    """Preprocessed scans from all along the source."""
    step = -(-min(max_frames, source.info.frame_count or max_frames) // MODEL_ONLY_PICTURES)
    with closing(source.frames()) as frames:
        pictures = [
            detector.framing.prepare(frame.examined, area, frame.pixel_mm)
            for frame in itertools.islice(frames, 0, max_frames, step)
            if (area := frame.area or detector.framing.find_area(frame.image))
        ]
    if not pictures:
        raise UserError(f"{source.info.name} shows no scan, so there is nothing to time; try --source phantom")
    return pictures


def _time_model(detector: Detector, pictures: list[Pixels], pipelined: bool) -> Timing:
    lanes, batch_size = (detector.backend.lanes, detector.backend.batch_size) if pipelined else (1, 1)
    batches = [pictures[start : start + batch_size] for start in range(0, len(pictures), batch_size)]

    def timed(batch: list[Pixels]) -> float:
        start_s = time.perf_counter()
        detector.backend.batch(batch)
        return time.perf_counter() - start_s

    latency = LatencyHistogram()
    with ThreadPoolExecutor(lanes) as pool:
        start_s = time.perf_counter()
        # One lane stays on this thread: on another, PyTorch takes half as long again.
        for latency_s in map(timed, batches) if lanes == 1 else pool.map(timed, batches):
            latency.add(latency_s)
        elapsed_s = time.perf_counter() - start_s
    return Timing(len(pictures), round(len(pictures) / elapsed_s, 1), latency.percentiles_ms())


def _time_run(pipeline: Pipeline, pipelined: bool) -> Timing:
    """What `realtime.run --no-record --no-display` does."""
    frames = pipeline.pipelined() if pipelined else pipeline.sequential()
    with tempfile.TemporaryDirectory() as folder, closing(frames):
        summary = Results(Path(folder), pipeline, Overlay(), record=False).consume(frames)
    return Timing(summary.frames, summary.fps, summary.latency_ms)
