"""python -m realtime.run"""

import itertools
import logging
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Literal

from models.card import ModelCard, Precision
from models.command_line import INTERRUPTED_STATUS, progress_bar, run_command
from models.errors import UserError
from realtime.ct.reading.protocol import Study
from realtime.detector import Detector, load_detector
from realtime.outputs import REPORT, SCANS, SUMMARY, create_dated_folder, refuse_earlier_results
from realtime.pipeline import Pipeline
from realtime.results import Results
from realtime.sinks.overlay import Overlay
from realtime.sinks.protocol import Sink
from realtime.sources.choice import ct_studies, open_source
from realtime.sources.protocol import CT_MODEL, Source
from realtime.summary import RunSummary


def main(
    *,
    source: str,
    model: str | None = None,
    backend: str = "auto",
    precision: Precision | None = None,
    out: Path | None = None,
    max_frames: int | None = None,
    fps: float | None = None,
    display: bool = True,
    record: bool | None = None,
    organ: Literal["breast", "thyroid"] | None = None,
    estimate_malignancy: bool = False,
    series: str | None = None,
    dicom_sr: bool = False,
) -> None:
    """Find nodules in ultrasound or chest CT. Research software, not a medical device.

    Args:
        source: /dev/video0 or 0, a stream's URL, a video, a picture, a folder of pictures, or phantom. For CT: a DICOM
            folder or zip, a NIfTI, MHD or NRRD file, a folder of patients, or phantom-ct.
        model: A shipped model's name, or a bundle's folder. By default, the one for the source.
        backend: auto, tensorrt, tensorrt-no-plugins, cuda, openvino, onnxruntime or eager.
        precision: By default, float16 on a GPU, and on the CPU the lowest that the model card allows.
        out: The folder for the results. By default, runs/<date-time>.
        max_frames: Stop after this many frames.
        fps: Take a folder of pictures as a sequence at this rate, not as unrelated stills.
        display: Show a window, where there is a display. Files then play at their own speed.
        record: Write overlay.mp4. By default, on for files and off for live sources.
        organ: What is being scanned.
        estimate_malignancy: Also show a benign-or-malignant estimate. Needs --organ breast.
        series: The UID of the CT series to take. By default, the thinnest original axial one that shows lungs.
        dicom_sr: For DICOM CT, also write report.dcm, a structured report. It carries the patient's identity.
    """
    if max_frames is not None and max_frames < 1:
        raise UserError("--max-frames must be 1 or more")
    if estimate_malignancy and organ != "breast":
        raise UserError("the malignancy estimate was trained on breast lesions only; add --organ breast, or drop it")
    studies = ct_studies(source, series, fps)
    if len(studies) > 1:
        if max_frames or fps or estimate_malignancy:
            raise UserError("--max-frames, --fps and --estimate-malignancy do not apply to a batch of scans")
        detector = load_detector(model or CT_MODEL, backend, precision)
        _run_batch(Path(source).expanduser(), studies, out, detector, record is not False, dicom_sr)
        return
    if out:
        refuse_earlier_results(out)
    opened = open_source(source, fps, studies)
    info = opened.info
    if dicom_sr:
        _require_reportable(opened)
    detector = load_detector(model or info.default_model, backend, precision)
    overlay = Overlay.of(info, _malignant_class(detector.bundle.card) if estimate_malignancy else None)
    pipeline = Pipeline(opened, detector, max_frames)
    windows = _windows(overlay, pipeline) if display else []
    interrupted = _stop_on_signals(pipeline.stop)

    with closing(pipeline.pipelined()) as frames, progress_bar() as progress:
        first = next(frames, None)  # a source that gives nothing leaves no folder behind
        if first is None:
            sys.exit(INTERRUPTED_STATUS)
        out = out or create_dated_folder(Path("runs"))
        results = Results(out, pipeline, overlay, not info.live if record is None else record, dicom_sr)
        counted = progress.track(itertools.chain([first], frames), max_frames or info.frame_count, description="frames")
        try:
            summary = results.consume(counted, windows)
        except UserError as error:
            if (out / SUMMARY).exists():
                raise UserError(f"{error} (the results so far are in {out})") from error
            raise
    print(_describe_scan(summary) if info.ct else _describe(summary))
    print(f"Report: {out / REPORT}")
    if interrupted and not info.live:  # for a live source, that is the ordinary way to end
        sys.exit(INTERRUPTED_STATUS)


def _run_batch(
    source: Path, studies: list[Study], out: Path | None, detector: Detector, record: bool, dicom_sr: bool
) -> None:
    from realtime.ct.batch import Batch

    detector.require_ct()
    out = out or create_dated_folder(Path("runs"))
    batch = Batch(source, out, detector, record, dicom_sr)
    with progress_bar() as progress:
        outcomes = batch.run(studies, progress)
    counts = Counter(outcome.status for outcome in outcomes)
    print(f"Scans: {', '.join(f'{count} {status}' for status, count in sorted(counts.items()))}. See {out / SCANS}")
    if counts["failed"] or counts["skipped"] == len(outcomes):
        sys.exit(1)


def _require_reportable(source: Source) -> None:
    from realtime.ct.scan import Scan
    from realtime.ct.structured_report import require_reportable

    if not isinstance(source, Scan):
        raise UserError("--dicom-sr is for DICOM CT; leave it out")
    require_reportable(source.series)


def _windows(overlay: Overlay, pipeline: Pipeline) -> list[Sink]:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        return []
    from realtime.sinks.window import open_window  # SDL is slow to load

    if window := open_window(overlay, pipeline):
        return [window]
    logging.getLogger(__name__).warning("the display cannot be reached; running without a window")
    return []


def _malignant_class(card: ModelCard) -> int:
    if "malignant" not in card.classes:
        raise UserError("this model has no class named malignant; drop --estimate-malignancy")
    return card.classes.index("malignant")


def _stop_on_signals(stop: Callable[[], None]) -> list[int]:
    """Stop between frames, never halfway through a file. The list gains each signal received."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        stop()

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # respect nohup
        signal.signal(signal.SIGHUP, handle)
    return received


def _describe(run: RunSummary) -> str:
    examined = run.frames - run.no_scan_frames
    found = f"Nodule sightings: {run.nodules}" if examined else "NO SCAN: nothing was examined"
    return (
        f"{found}. Examined {examined} of {run.frames}{' simulated' if run.simulated else ''} frames "
        f"at {run.fps:g} fps, {run.dropped} dropped ({run.model} model, {run.backend}, {run.precision})."
    )


def _describe_scan(run: RunSummary) -> str:
    kind = "simulated slices" if run.simulated else "slices"
    lines = [
        *([f"{run.series[0].upper()}{run.series[1:]}."] if run.series else []),
        f"Nodules: {run.nodules}. Swept {run.frames} {kind} ({run.backend}, {run.precision}).",
        *(f"INCOMPLETE: {reason}." for reason in run.incomplete),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    run_command(main)
