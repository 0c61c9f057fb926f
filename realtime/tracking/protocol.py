"""What the pipeline needs of a tracker."""

from typing import Protocol

from models.processing import Detections
from realtime.records import TrackedNodule


class Tracker(Protocol):
    min_score: float  # weaker detections are of no use to it

    def update(self, detections: Detections, time_s: float) -> tuple[TrackedNodule, ...]:
        """The nodules to show on this frame."""

    def reset(self) -> None:
        """Forget every track. Ids go on counting."""
