"""`realtime.run` in a terminal: its window, its progress, its signals and its last words."""

import logging
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from models.card import ModelCard
from models.command_line import INTERRUPTED_STATUS, progress_bar
from models.errors import UserError
from realtime.cart import Cart
from realtime.ct.reading.protocol import Study
from realtime.detector import Detector
from realtime.outputs import REPORT, SCANS, create_dated_folder
from realtime.sinks.profile_saver import ProfileSaver
from realtime.sinks.protocol import Sink, Watcher
from realtime.sources.protocol import Source
from realtime.summary import describe


def operate(cart: Cart, display: bool, saver: ProfileSaver | None) -> None:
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


def run_batch(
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


def require_reportable(source: Source) -> None:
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


def malignant_class(card: ModelCard) -> int:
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
