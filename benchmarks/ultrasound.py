"""python -m benchmarks.ultrasound"""

import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.markdown import print_heading, print_row
from benchmarks.stages import MARGIN_FRAMES, stage_costs_ms
from export.isolation import call_isolated
from models.command_line import run_command
from models.documents import read_document
from models.errors import UserError
from realtime.detector import Detector, load_detector
from realtime.machine import describe_machine
from realtime.measurement import Workload, sequential_fps
from realtime.outputs import FRAMES, SUMMARY
from realtime.sources.choice import open_source
from realtime.summary import RunSummary

EAGER_FRAMES = 150
POLL_S = 0.005


def main(video: Path, /, *, model: str = "ultrasound", peer: str | None = None, runs: int = 3) -> None:
    """Time realtime.run against PyTorch eager, a peer and this machine's limit; then its stages and its start.

    Args:
        video: A video file that states its frame count.
        model: A shipped model's name, or a bundle's folder.
        peer: A command that times other software on the same video, and prints lines such as "PEER name 76 fps".
        runs: Give the median of this many.
    """
    frames = open_source(video).info.frame_count or 0
    if frames <= 2 * MARGIN_FRAMES:
        raise UserError(f"{video} is too short, or does not state its length; give an MP4 of some hundred frames")
    detector = load_detector(model)
    print(f"{detector.bundle.name}, {detector.backend.name} {detector.backend.precision}; {describe_machine()}")
    command = [sys.executable, "-m", "realtime.run", "--source", str(video), "--model", model, "--no-display"]
    fps = _print_rates(command, Workload(video, None, EAGER_FRAMES, model), peer, runs)
    _print_stages(video, detector, frames)
    _print_limit(video, detector, fps)
    print_heading("From the command", "Seconds")
    print_row("To the first result", f"{statistics.median(_first_result_s(command) for _ in range(runs)):.2f}")


def _print_rates(command: list[str], workload: Workload, peer: str | None, runs: int) -> float:
    pairs = [(_run_fps([*command, "--no-record"]), _run_fps([*command, "--record"])) for _ in range(runs)]
    fps, recording_fps = map(statistics.median, zip(*pairs, strict=True))
    rates = {
        "`realtime.run --no-record`": fps,
        "`realtime.run --record`": recording_fps,
        "PyTorch eager": call_isolated(partial(sequential_fps, workload, "eager", "float32")),
    }
    if peer:
        output = subprocess.run(shlex.split(peer), stdout=subprocess.PIPE, text=True, check=True).stdout
        rates |= {name: float(rate) for name, rate in re.findall(r"^PEER (.+) ([\d.]+) fps", output, re.MULTILINE)}
    print_heading("End to end", "Frames a second", "The first row is faster by")
    for name, rate in rates.items():
        print_row(name, f"{rate:.1f}", f"{fps / rate:.2f}×")
    return fps


def _print_stages(video: Path, detector: Detector, frames: int) -> None:
    plain, recording = (stage_costs_ms(video, detector, frames, record) for record in (False, True))
    print_heading("Stage", "Processor ms a frame", "With `--record`")
    for stage in plain:
        print_row(stage, f"{plain[stage]:.1f}", f"{recording[stage]:.1f}")


def _print_limit(video: Path, detector: Detector, fps: float) -> None:
    from benchmarks import limit  # last, since PyTorch's threads would disturb the other timings

    work, peak = limit.multiply_adds(detector.bundle), limit.peak_multiply_adds_per_s()
    decoding_ms, network_ms = 1000 / limit.bare_decoding_fps(video), 1000 * work / peak
    print_heading("With every core busy", "ms a frame")
    print_row("Bare decoding", f"{decoding_ms:.1f}")
    print_row(f"{work / 1e9:.2f} G multiply-adds, at INT8's peak of {peak / 1e9:.0f} G a second", f"{network_ms:.1f}")
    print_row(f"The limit: {1000 / (decoding_ms + network_ms):.0f} frames a second", f"{decoding_ms + network_ms:.1f}")
    print_row(f"Measured: {fps * (decoding_ms + network_ms) / 1000:.0%} of the limit", f"{1000 / fps:.1f}")


def _run_fps(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "--out", folder], stdout=subprocess.DEVNULL, check=True)
        return read_document(Path(folder, SUMMARY), RunSummary, "run it again").fps


def _first_result_s(command: list[str]) -> float:
    """Until the log has its first line."""
    with tempfile.TemporaryDirectory() as folder:
        log, start_s = Path(folder, FRAMES), time.perf_counter()
        with subprocess.Popen([*command, "--out", folder, "--max-frames", "30"], stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_size):
                time.sleep(POLL_S)
            return time.perf_counter() - start_s


if __name__ == "__main__":
    run_command(main)
