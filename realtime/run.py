"""python -m realtime.run"""

import logging
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Literal

from models.card import ModelCard, Precision, Sensitivity
from models.command_line import INTERRUPTED_STATUS, progress_bar, run_command
from models.errors import UserError
from realtime.cart import Cart, Settings
from realtime.ct.reading.protocol import Study
from realtime.detector import Detector, load_detector
from realtime.outputs import REPORT, SCANS, create_dated_folder, refuse_earlier_results
from realtime.scanner.profile import chosen_profile, parse_crop
from realtime.sinks.profile_saver import ProfileSaver
from realtime.sinks.protocol import Sink, Watcher
from realtime.sources.choice import ct_studies, open_source
from realtime.sources.protocol import CT_MODEL, Source
from realtime.summary import describe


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
    sensitivity: Sensitivity = "normal",
    mode: str | None = None,
    crop: str | None = None,
    mm_per_pixel: float | None = None,
    profile: Path | None = None,
    save_profile: Path | None = None,
    organ: Literal["breast", "thyroid"] | None = None,
    estimate_malignancy: bool = False,
    series: str | None = None,
    dicom_sr: bool = False,
) -> None:
    """Find nodules in ultrasound or chest CT. Research software, not a medical device.

    Args:
        source: /dev/video0 or 0, a stream's URL, a video, a picture, a folder of pictures, ultrasound DICOM, or
            phantom. For CT: a DICOM folder or zip, a NIfTI, MHD or NRRD file, a folder of patients, or phantom-ct.
        model: A shipped model's name, or a bundle's folder. By default, the one for the source.
        backend: auto, tensorrt, tensorrt-no-plugins, cuda, openvino, onnxruntime or eager.
        precision: By default, float16 on a GPU, and on the CPU the lowest that the model card allows.
        out: The folder for the results. By default, runs/<date-time>.
        max_frames: Stop after this many frames.
        fps: Take a folder of pictures as a sequence at this rate, not as unrelated stills.
        display: Show a window, where there is a display. Files then play at their own speed.
        record: Write overlay.mp4. By default, on for files and off for live sources.
        sensitivity: Higher finds more nodules, with more false alarms.
        mode: A capture device's mode, such as 1920x1080@30:mjpeg. By default, its best. See python -m realtime.devices.
        crop: The scan area, as x0,y0,x1,y1 in the source's pixels. By default, it is searched for.
        mm_per_pixel: The scale. It holds only for the depth and layout that the screen has at the start.
        profile: A saved scanner profile, which gives --mode, --crop and --mm-per-pixel.
        save_profile: Save those three to this JSON file.
        organ: What is being scanned.
        estimate_malignancy: Also show a benign-or-malignant estimate. Needs --organ breast.
        series: The UID of the CT series to take. By default, the thinnest original axial one that shows lungs.
        dicom_sr: For DICOM CT, also write report.dcm, a structured report. It carries the patient's identity.
    """
    if max_frames is not None and max_frames < 1:
        raise UserError("--max-frames must be 1 or more")
    if estimate_malignancy and organ != "breast":
        raise UserError("the malignancy estimate was trained on breast lesions only; add --organ breast, or drop it")
    given = {
        "--sensitivity": sensitivity != "normal",
        "--mode": mode,
        "--crop": crop,
        "--mm-per-pixel": mm_per_pixel,
        "--profile": profile,
        "--save-profile": save_profile,
    }
    for_ultrasound = next((flag for flag, value in given.items() if value), None)
    studies = ct_studies(source, series, fps)
    if len(studies) > 1:
        if max_frames or estimate_malignancy or fps or for_ultrasound:
            flags = for_ultrasound or "--max-frames, --fps and --estimate-malignancy"
            raise UserError(f"options such as {flags} do not apply to a batch of scans")
        detector = load_detector(model or CT_MODEL, backend, precision)
        _run_batch(Path(source).expanduser(), studies, out, detector, record is not False, dicom_sr)
        return
    if out:
        refuse_earlier_results(out)
    scanner = chosen_profile(profile, None if crop is None else parse_crop(crop), mm_per_pixel)
    saver = ProfileSaver(save_profile) if save_profile else None
    opened = open_source(source, fps, studies, mode or scanner.mode_for(source))
    if dicom_sr:
        _require_reportable(opened)
    detector = load_detector(model or opened.info.default_model, backend, precision)
    if for_ultrasound and detector.framing.is_ct:
        raise UserError(f"{for_ultrasound} is for ultrasound, not CT; leave it out")
    settings = Settings(
        out=out,
        record=not opened.info.live if record is None else record,
        max_frames=max_frames,
        sensitivity=sensitivity,
        profile=scanner,
        malignant_class=_malignant_class(detector.bundle.card) if estimate_malignancy else None,
        dicom_sr=dicom_sr,
    )
    _operate(Cart(opened, detector, settings), display, saver)


def _operate(cart: Cart, display: bool, saver: ProfileSaver | None) -> None:
    info, interrupted = cart.source.info, _stop_on_signals(cart.stop)
    with ExitStack() as stack:
        watchers: list[Watcher] = [stack.enter_context(closing(window)).write for window in _windows(cart, display)]
        if saver:
            watchers.append(partial(saver.save_at_first_scan, cart))
        progress = stack.enter_context(progress_bar())
        task = progress.add_task("frames", total=cart.settings.max_frames or info.frame_count)
        for folder, summary in cart.exams([*watchers, lambda _: progress.advance(task)]):
            print(f"{describe(summary, info.ct)}\nReport: {folder / REPORT}", flush=True)
    if interrupted and not (info.live and cart.patient):  # for a live source, that is the ordinary way to end
        sys.exit(INTERRUPTED_STATUS)
    if saver and not saver.saved:
        raise UserError("no scan was seen, so no profile was saved; show a scan, and run it again")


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


def _windows(cart: Cart, wanted: bool) -> list[Sink]:
    if not wanted or (sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))):
        return []
    from realtime.sinks.window import open_window  # SDL is slow to load

    if window := open_window(cart):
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


if __name__ == "__main__":
    run_command(main)
