"""Each job as one call, for programs."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from models.errors import UserError
from realtime.ct.nodule import ScanResult
from realtime.detector import Detector, load_detector
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.sources.choice import ct_studies, open_source
from realtime.sources.protocol import Source

if TYPE_CHECKING:
    from realtime.ct.sweep import Sweep


def track(
    source: str | int | Path, detector: Detector | None = None, *, fps: float | None = None
) -> Generator[TrackedFrame]:
    """Each frame of `source` with its nodules. Leaving the loop stops every stage.

    `source` and `fps` mean what they do on the command line. A live source skips to its newest
    frame when the loop is slow; a file waits. A CT scan is swept whole before its first slice comes.
    """
    opened = open_source(source, fps)
    detector = detector or load_detector(opened.info.default_model)
    yield from _sweep(opened, detector).frames() if opened.info.ct else Pipeline(opened, detector).pipelined()


def examine_scan(source: str | Path, detector: Detector | None = None, *, series: str | None = None) -> ScanResult:
    """The nodules of one chest CT, in millimetres. `source` and `series` mean what they do on the command line."""
    opened = open_source(source, None, ct_studies(source, series))
    sweep = _sweep(opened, detector or load_detector(opened.info.default_model))
    return ScanResult(sweep.scan.uid, tuple(sweep.nodules), tuple(sweep.candidates), sweep.incomplete)


def _sweep(source: Source, detector: Detector) -> "Sweep":  # noqa: UP037  # so that `inspect` can read it
    from realtime.ct.scan import Scan  # SciPy is slow to load
    from realtime.ct.sweep import Sweep

    if not isinstance(source, Scan):
        raise UserError(f"{source.info.name} is not a CT scan; give DICOM, NIfTI, MHD or NRRD")
    with closing(Pipeline(source, detector).pipelined()) as frames:
        return Sweep(source, frames, detector.bundle.card)
