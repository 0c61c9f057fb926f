"""What the pipeline needs of a tracker."""

from typing import NamedTuple, Protocol

from models.boxes import Pixels
from models.card import Sensitivity
from models.processing import Detections, Region
from realtime.records import TrackedNodule


class Observation(NamedTuple):
    """One examined frame."""

    detections: Detections  # in source pixels
    time_s: float
    picture: Pixels  # what the network was given
    view: Region  # the part of the frame that `picture` spans
    still: bool = False  # unrelated to the frames around it


class Verdict(NamedTuple):
    nodules: tuple[TrackedNodule, ...] = ()  # to show
    frozen: bool = False


class Tracker(Protocol):
    sensitivity: Sensitivity  # may be changed between frames

    @property
    def min_score(self) -> float:
        """Weaker detections are of no use to it."""

    def update(self, observation: Observation) -> Verdict: ...

    def reset(self) -> None:
        """Forget every track. Ids go on counting."""
