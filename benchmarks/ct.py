"""python -m benchmarks.ct"""

import csv
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.long_scans import FORMATS, LongScan
from benchmarks.processes import Cost, command_cost
from models.boxes import Pixels
from models.command_line import run_command
from models.errors import UserError
from realtime.ct.parallel import in_parallel
from realtime.ct.reading.studies import find_studies
from realtime.ct.scan import Scan
from realtime.ct.sweep import Sweep
from realtime.detector import Detector, load_detector
from realtime.pipeline import Pipeline
from realtime.results import Results
from realtime.sinks.overlay import Overlay
from realtime.sinks.video import OverlayVideo
from trainer.luna16.tables import UID, series_uid
from trainer.tables import read_rows

RUNS = 3
FROC_COPIES = (1, 4)
LUNA16_TABLES = {
    "findings": "deeplung-submission.csv.gz",
    "annotations": "annotations.csv",
    "excluded": "annotations_excluded.csv.gz",
    "series": "seriesuids.csv",
}


def main(
    *, scan: Path, luna16: Path | None = None, model: str = "lung-ct", slices: tuple[int, ...] = (375, 1500)
) -> None:
    """Time chest CT from the command to the report, stage by stage, and against PyTorch eager. For Linux.

    Args:
        scan: One chest CT.
        luna16: A folder with LUNA16's reference files and DeepLung's submission, to time trainer.froc on.
        model: A shipped model's name, or a bundle's folder.
        slices: The lengths to interpolate the scan to; NIfTI and MHD get the longest. 1,500 take 800 MB of disk.
    """
    if not (studies := [study for study in find_studies(scan) if study.series]):
        raise UserError(f"{scan} holds no CT scan; give DICOM, NIfTI, MHD or NRRD")
    volume = studies[0].series[0].read().axial()
    print("| Command | Seconds | CPU seconds | Peak MB |\n|---|--:|--:|--:|")
    _run(scan, model)  # builds the engine
    _row(f"{len(volume.hu)} slices, median of {RUNS}", sorted(_run(scan, model) for _ in range(RUNS))[RUNS // 2])
    for name, save in FORMATS.items():
        for count in slices if name == "DICOM" else [max(slices)]:
            with tempfile.TemporaryDirectory() as folder:
                _row(f"{count:,} slices, {name}", _run(save(LongScan(volume, count), Path(folder)), model))
    if luna16:
        for copies in FROC_COPIES:
            _row(f"FROC, LUNA16 × {copies}", _froc(luna16, copies))
    print("\n| Stage | Seconds | CPU seconds |\n|---|--:|--:|")
    detector, pictures = _stages(scan, model)
    print("\n| Network | Slices a second | Against eager |\n|---|--:|--:|")
    _compare_with_eager(detector, pictures)


def _run(source: Path, model: str) -> Cost:
    with tempfile.TemporaryDirectory() as out:
        return command_cost("realtime.run", f"--source={source}", f"--model={model}", f"--out={out}", "--no-display")


def _froc(luna16: Path, copies: int) -> Cost:
    """Each copy of a scan gets a UID of its own."""
    with tempfile.TemporaryDirectory() as folder:
        for option, name in LUNA16_TABLES.items():
            rows = read_rows(luna16 / name, (UID,))
            with Path(folder, option).open("w", newline="") as file:
                table = csv.DictWriter(file, rows[0].cells)
                table.writeheader()
                table.writerows(
                    row.cells | {UID: f"{series_uid(row)}.{copy}"} for copy in range(copies) for row in rows
                )
        return command_cost("trainer.froc", *(f"--{option}={Path(folder, option)}" for option in LUNA16_TABLES))


def _stages(source: Path, model: str) -> tuple[Detector, list[Pixels]]:
    """One after another. Returns the network's inputs too."""
    with _timed("Reading the headers"):
        series = next(study.series[0] for study in find_studies(source) if study.series)
    with _timed("Reading and decoding the slices"):
        volume = series.read()
    with _timed("Finding the lungs"):
        scan = Scan.of_volume(series, volume)
    with _timed("Loading the model, with its parity check"):
        detector = load_detector(model)
    with _timed("Masking, resampling and the network"):
        swept = list((pipeline := Pipeline(scan, detector)).pipelined())
    with tempfile.TemporaryDirectory() as folder:
        with _timed("Linking, measuring, tables and report"):
            Results(Path(folder), pipeline, Overlay(), record=False).consume(swept)
        sweep = Sweep(scan, swept, detector.bundle.card)
        with _timed("Overlay video"), closing(OverlayVideo(Path(folder, "overlay.mp4"), Overlay())) as video:
            for tracked in sweep.frames():
                video.write(tracked)
    examined = (tracked.frame.examined for tracked in swept)
    return detector, [
        detector.framing.prepare(image, scan.area, scan.volume.pixel_mm) for image in examined if image.any()
    ]


def _compare_with_eager(detector: Detector, pictures: list[Pixels]) -> None:
    """Eager gets the faster of one slice at a time on all cores, and several at once."""

    def rate(detector: Detector, at_once: bool) -> float:
        in_parallel(detector.backend, pictures[:4])
        start_s = time.perf_counter()
        outputs = in_parallel(detector.backend, pictures) if at_once else list(map(detector.backend, pictures))
        return len(outputs) / (time.perf_counter() - start_s)

    default = sorted(rate(detector, at_once=True) for _ in range(RUNS))[RUNS // 2]
    reference = load_detector(detector.bundle.folder, "eager")
    eager = max(rate(reference, at_once) for at_once in (False, True))
    print(f"| `{detector.backend.name}` {detector.backend.precision} | {default:.0f} | {default / eager:.1f}× |")
    print(f"| `eager` float32 | {eager:.0f} | |")


@contextmanager
def _timed(stage: str) -> Iterator[None]:
    start_s, before = time.perf_counter(), sum(os.times()[:4])  # with the decoders' processes
    yield
    _row(stage, Cost(time.perf_counter() - start_s, sum(os.times()[:4]) - before))


def _row(name: str, cost: Cost) -> None:
    memory = "" if cost.peak_mb is None else f" {cost.peak_mb:,.0f} |"
    print(f"| {name} | {cost.wall_s:.2f} | {cost.cpu_s:.2f} |{memory}", flush=True)


if __name__ == "__main__":
    run_command(main)
