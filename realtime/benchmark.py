"""`realtime.bench` in a terminal: the frames that it times, and its table."""

import contextlib
import itertools
import tempfile
from pathlib import Path

import cv2
from rich import box
from rich.console import Console
from rich.table import Table

from export.backends.choice import allowed_choices
from models.bundle import open_bundle
from models.documents import write_json
from models.errors import UserError
from realtime.comparison import BackendResult, compare_backends
from realtime.machine import describe_machine
from realtime.measurement import Workload
from realtime.sources.choice import open_source
from realtime.sources.protocol import Source

MAX_LIVE_FRAMES = 300


def benchmark(source: str, model: str | None, json: Path | None, max_frames: int, fps: float | None) -> None:
    if max_frames < 1:
        raise UserError("--max-frames must be 1 or more")
    opened = open_source(source, fps)
    workload = Workload(source, fps, max_frames, model or opened.info.default_model)
    bundle = open_bundle(workload.model)
    with tempfile.TemporaryDirectory() as folder:
        if opened.info.live:
            workload = _recorded(opened, workload, Path(folder))
        results = compare_backends(bundle, workload, allowed_choices(bundle)[::-1])
    machine = describe_machine()
    print(f"{bundle.name} on {opened.info.name}; {machine}")
    Console(width=120).print(_table(results))
    if json:
        about = {"source": opened.info.name, "simulated": opened.info.simulated, "model": bundle.name}
        write_json(json, {"format_version": 1, **about, "machine": machine, "backends": results})


def _recorded(live: Source, workload: Workload, folder: Path) -> Workload:
    """As JPEG files, which cost as much to decode as a grabber's MJPEG."""
    with contextlib.closing(live.frames()) as frames:
        for index, frame in enumerate(itertools.islice(frames, min(workload.max_frames, MAX_LIVE_FRAMES))):
            if not frame.has_signal:
                raise UserError(f"{live.info.name} has no signal, so there is nothing to time; check its cables")
            (folder / f"{index}.jpg").write_bytes(cv2.imencode(".jpg", frame.image)[1].tobytes())
    return workload._replace(source=folder, fps=index / frame.time_s if index else 1.0)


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
                latencies = (f"{timing.latency_ms[p]:.2f}" for p in ("p50", "p99"))
                table.add_row(
                    name, scope.replace("_", " "), schedule, f"{timing.fps:.0f}", speedup, *latencies, *overall
                )
                name, overall = "", []
        table.add_section()
    return table
