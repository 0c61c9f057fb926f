"""Sources → detector → tracking → sinks, joined by the pipeline. See docs/api.md."""

from typing import TYPE_CHECKING

import _nodulescope  # noqa: F401  # first, in case the user has a `models` of their own

if TYPE_CHECKING:
    from models.errors import UserError
    from models.processing import Detections, Region
    from realtime.api import examine_scan, track
    from realtime.ct.nodule import LungNodule, ScanResult
    from realtime.detector import Detector, NoScanError, load_detector
    from realtime.records import TrackedFrame, TrackedNodule

__all__ = [
    "Detections",
    "Detector",
    "LungNodule",
    "NoScanError",
    "Region",
    "ScanResult",
    "TrackedFrame",
    "TrackedNodule",
    "UserError",
    "examine_scan",
    "load_detector",
    "track",
]


def __getattr__(name: str) -> object:
    """Loaded when first used, or every command's --help would wait for OpenCV."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from realtime import api, detector, records
    from realtime.ct import nodule

    return next(getattr(module, name) for module in (api, detector, records, nodule) if hasattr(module, name))


def __dir__() -> list[str]:
    return [*globals(), *__all__]
