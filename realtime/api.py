"""Each job as one call, for programs."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from models.card import Sensitivity
from models.errors import UserError
from models.processing import Region
from realtime.ct.nodule import ScanResult
from realtime.detector import Detector, load_detector
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.scanner.profile import chosen_profile
from realtime.scanner.screen import Screen
from realtime.sources.choice import Typed
from realtime.sources.protocol import Source

if TYPE_CHECKING:
    from realtime.ct.sweep import Sweep


def track(
    source: str | int | Path,
    detector: Detector | None = None,
    *,
    fps: float | None = None,
    sensitivity: Sensitivity = "normal",
    mode: str | None = None,
    crop: Region | None = None,
    mm_per_pixel: float | None = None,
    profile: str | Path | None = None,
) -> Generator[TrackedFrame]:
    """Each frame of `source` with its nodules. Leaving the loop stops every stage.

    The arguments mean what they do on the command line. A live source skips to its newest
    frame when the loop is slow; a file waits. A CT scan is swept whole before its first slice comes.
    """
    if sensitivity not in get_args(Sensitivity):
        raise UserError(f"sensitivity must be one of {', '.join(get_args(Sensitivity))}")
    scanner = chosen_profile(profile, crop, mm_per_pixel)
    opened = Typed(source, fps).open(mode, scanner.mode)
    detector = detector or load_detector(opened.info.default_model)
    given = {"sensitivity": sensitivity != "normal", "crop": crop, "mm_per_pixel": mm_per_pixel, "profile": profile}
    detector.refuse_for_ct(next((name for name, value in given.items() if value), None))
    if opened.info.ct:
        yield from _sweep(opened, detector).frames()
    else:
        yield from Pipeline(opened, detector, None, sensitivity, Screen(scanner)).pipelined()


def examine_scan(source: str | Path, detector: Detector | None = None, *, series: str | None = None) -> ScanResult:
    """The nodules of one chest CT, in millimetres. `source` and `series` mean what they do on the command line."""
    opened = Typed(source, series_uid=series).open()
    sweep = _sweep(opened, detector or load_detector(opened.info.default_model))
    return ScanResult(sweep.scan.uid, tuple(sweep.nodules), tuple(sweep.candidates), sweep.incomplete)


def _sweep(source: Source, detector: Detector) -> "Sweep":
    from realtime.ct.scan import Scan  # ultrasound starts sooner without
    from realtime.ct.sweep import Sweep

    if not isinstance(source, Scan):
        raise UserError(f"{source.info.name} is not a CT scan; give DICOM, NIfTI, MHD or NRRD")
    with closing(Pipeline(source, detector).pipelined()) as frames:
        return Sweep(source, frames, detector.bundle.card)
