"""python -m realtime.bench"""

import itertools
import logging
import multiprocessing
import platform
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import msgspec
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from export.backends.choice import BackendUnavailableError, allowed_choices
from export.backends.protocol import CORES
from export.parity import TOLERANCES, agree
from models.bundle import Bundle, open_bundle
from models.card import Precision
from models.command_line import progress_bar, run_command
from models.documents import write_json
from models.errors import UserError
from realtime.measurement import Measurement, Timing, Workload, measure
from realtime.sources.choice import open_source
from realtime.sources.protocol import Source

log = logging.getLogger(__name__)
BASELINE: tuple[str, Precision] = ("eager", "float32")
MAX_LIVE_FRAMES = 300


class BackendResult(msgspec.Struct):
    backend: str
    precision: Precision
    timings: dict[str, dict[str, Timing]]
    speedup: dict[str, dict[str, float]] | None  # over eager's faster schedule in the same scope
    peak_memory_mb: float
    agreement: float | None  # share of the pictures on which it finds what eager finds


def main(
    *, source: str, model: str | None = None, json: Path | None = None, max_frames: int = 1000, fps: float | None = None
) -> None:
    """Time every available backend against PyTorch eager, on the same frames.

    Args:
        source: As for realtime.run. A live source is recorded first, then replayed.
        model: A shipped model's name, or a bundle's folder. By default, the one for the source.
        json: Also write the figures here.
        max_frames: Use at most this many frames.
        fps: Take a folder of pictures as a sequence at this rate, not as unrelated stills.
    """
    if max_frames < 1:
        raise UserError("--max-frames must be 1 or more")
    opened = open_source(source, fps)
    workload = Workload(source, fps, max_frames, model or opened.info.default_model)
    bundle = open_bundle(workload.model)
    with tempfile.TemporaryDirectory() as folder:
        if opened.info.live:
            workload = _recorded(opened, workload, Path(folder))
        measured = _measure_each(bundle, workload)
    results = [_compare(*choice, m, measured.get(BASELINE), bundle) for choice, m in measured.items()]
    machine = f"{CORES} cores, {platform.machine()}, {platform.system()}"
    print(f"{bundle.name} on {opened.info.name}; {machine}")
    Console(width=120).print(_table(results))
    if json:
        about = {"source": opened.info.name, "simulated": opened.info.simulated, "model": bundle.name}
        write_json(json, {"format_version": 1, **about, "machine": machine, "backends": results})


def _recorded(live: Source, workload: Workload, folder: Path) -> Workload:
    """As JPEG files, which cost as much to decode as a grabber's MJPEG."""
    with closing(live.frames()) as frames:
        for index, frame in enumerate(itertools.islice(frames, min(workload.max_frames, MAX_LIVE_FRAMES))):
            (folder / f"{index}.jpg").write_bytes(cv2.imencode(".jpg", frame.image)[1].tobytes())
    return workload._replace(source=folder, fps=index / frame.time_s if index else 1.0)


def _measure_each(bundle: Bundle, workload: Workload) -> dict[tuple[str, Precision], Measurement]:
    """Each in a fresh process, so that none inherits another's memory or spinning threads."""
    measured = {}
    with progress_bar() as progress:
        for choice in progress.track(allowed_choices(bundle)[::-1], description="backends"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                try:
                    measured[choice] = process.submit(measure, workload, *choice).result()
                except BackendUnavailableError as error:
                    log.warning("left out: %s", error)
    if not measured:
        raise UserError("no backend can run this model; see the reasons above")
    return measured


def _compare(
    backend: str, precision: Precision, measured: Measurement, eager: Measurement | None, bundle: Bundle
) -> BackendResult:
    result = BackendResult(backend, precision, measured.timings, None, measured.peak_memory_mb, None)
    if eager:
        eager_fps = {scope: max(t.fps for t in timings.values()) for scope, timings in eager.timings.items()}
        result.speedup = {
            scope: {schedule: round(t.fps / eager_fps[scope], 2) for schedule, t in timings.items()}
            for scope, timings in measured.timings.items()
        }
        pairs = zip(eager.detections, measured.detections, strict=True)
        result.agreement = float(
            np.mean([agree(*p, bundle.card.thresholds.show, TOLERANCES[precision]) for p in pairs])
        )
    return result


def _table(results: list[BackendResult]) -> Table:
    table = Table("backend", "scope", "schedule", box=box.SIMPLE_HEAD)
    for heading in ("FPS", "vs eager", "p50 ms", "p99 ms", "peak MB", "agreement"):
        table.add_column(heading, justify="right")
    for result in results:
        name = f"{result.backend} {result.precision}"
        overall = [f"{result.peak_memory_mb:.0f}", "-" if result.agreement is None else f"{result.agreement:.1%}"]
        for scope, timings in result.timings.items():
            for schedule, timing in timings.items():
                speedup = f"{result.speedup[scope][schedule]:.1f}x" if result.speedup else "-"
                latencies = (f"{timing.latency_ms[p]:.1f}" for p in ("p50", "p99"))
                table.add_row(
                    name, scope.replace("_", " "), schedule, f"{timing.fps:.0f}", speedup, *latencies, *overall
                )
                name, overall = "", []
        table.add_section()
    return table


if __name__ == "__main__":
    run_command(main)
