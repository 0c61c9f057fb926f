"""python -m benchmarks.scaling"""

import contextlib
import io
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import realtime
from benchmarks import inputs
from benchmarks.markdown import print_heading, print_row
from benchmarks.stand_ins import Replayed, phantom_outputs
from export.isolation import call_isolated
from models.command_line import run_command
from models.processing import NetworkOutput
from realtime import run
from realtime.machine import describe_machine
from realtime.memory import peak_memory_mb

SD, HD = (854, 480), (1280, 720)


class Case(NamedTuple):
    write: Callable[[Path, int, inputs.Size], None]
    size: inputs.Size
    frames: tuple[int, ...]


CASES = {
    "480p": Case(inputs.write_video, SD, (300, 1800, 18_000)),  # the last is ten minutes
    "720p": Case(inputs.write_video, HD, (300,)),
    "1080p": Case(inputs.write_video, (1920, 1080), (300,)),
    "4K": Case(inputs.write_video, (3840, 2160), (150,)),
    "1080p MJPEG": Case(partial(inputs.write_video, codec="mjpeg"), (1920, 1080), (300,)),
    "DICOM loop": Case(inputs.write_dicom_loop, SD, (200, 2000)),
    "JPEG stills": Case(inputs.write_pictures, SD, (1000, 10_000)),
}


def main(*, only: tuple[str, ...] = (), share: float = 1.0, replay: bool = True) -> None:
    """Time small and large simulated inputs through the command line and the Python API, each in a fresh process.

    Args:
        only: Which of 480p, 720p, 1080p, 4K, "1080p MJPEG", "DICOM loop" and "JPEG stills".
        share: Use this share of each input's frames.
        replay: Replay the network's outputs. Its cost is the same for every frame, and would hide what grows.
    """
    outputs = phantom_outputs(realtime.load_detector()) if replay else None
    print(f"{describe_machine()}; the network's outputs are {'replayed' if replay else 'computed'}")
    print_heading("Input", "Frames", "Command, ms a frame", "Peak MB", "API, ms a frame", "Peak MB")
    for name, case in CASES.items():
        for frames in (max(1, round(share * count)) for count in case.frames if name in (only or CASES)):
            with tempfile.TemporaryDirectory() as folder:
                case.write(source := Path(folder, "input"), frames, case.size)
                costs = _costs(source, outputs)
            print_row(name, f"{frames:,}", *(cell for s, mb in costs for cell in (f"{1000 * s / frames:.1f}", mb)))


def _costs(source: Path, outputs: list[NetworkOutput] | None) -> list[tuple[float, int]]:
    from benchmarks import scaling  # a function of __main__ cannot be sent to another process

    return [call_isolated(partial(scaling.cost, job, source, outputs)) for job in (scaling.command, scaling.api)]


def cost(job: Callable[[Path], None], source: Path, outputs: list[NetworkOutput] | None) -> tuple[float, int]:
    """Seconds from opening the source to the last result, and peak memory."""
    backend = realtime.load_detector().backend  # loaded even for a replay, so that its memory counts
    with mock.patch("realtime.detector.load_backend", return_value=Replayed(outputs) if outputs else backend):
        start_s = time.perf_counter()
        job(source)
        return time.perf_counter() - start_s, peak_memory_mb()


def command(source: Path) -> None:
    sys.argv[1:] = ["--source", str(source), "--out", str(source.with_name("out")), "--no-record", "--no-display"]
    with contextlib.redirect_stdout(io.StringIO()):
        run_command(run.main)


def api(source: Path) -> None:
    deque(realtime.track(source), maxlen=0)


if __name__ == "__main__":
    run_command(main)
