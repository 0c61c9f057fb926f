"""Sources → detector → tracking → sinks, joined by the pipeline. See docs/api.md."""

from models.errors import UserError
from models.processing import Detections, Region
from realtime.api import track
from realtime.detector import Detector, NoScanError, load_detector
from realtime.records import TrackedFrame, TrackedNodule

__all__ = [
    "Detections",
    "Detector",
    "NoScanError",
    "Region",
    "TrackedFrame",
    "TrackedNodule",
    "UserError",
    "load_detector",
    "track",
]
