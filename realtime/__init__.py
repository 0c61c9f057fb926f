"""Sources → detector → tracking → sinks, joined by the pipeline. See docs/api.md."""

import _nodulescope  # noqa: F401  # first, in case the user has a `models` of their own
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
