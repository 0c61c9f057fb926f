"""Follows nodules through a video by the overlap of their boxes.

Every duration is in seconds, so the frame rate and dropped frames do not change its behaviour.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from models.boxes import Floats, box_iou
from models.card import Thresholds
from models.processing import Detections
from realtime.records import TrackedNodule
from realtime.tracking.protocol import Observation, Sensitivity, Verdict

MIN_IOU = 0.2  # between a track and the detection that continues it
CONFIRM_S = 0.09  # seen for this long before it is shown: a box on one frame is mostly speckle
COAST_S = 0.11  # a missed nodule stays on screen this long, so its box does not flicker
FORGET_S = 0.7  # and keeps its id this long
BOX_SMOOTHING_S = 0.03  # longer is steadier, but trails a moving nodule
SCORE_SMOOTHING_S = 0.1


@dataclass(slots=True, eq=False)
class _Track:
    box: Floats
    score: float
    class_probabilities: Floats
    first_s: float
    last_s: float
    id: int | None = None  # given when first shown

    def absorb(self, box: Floats, score: float, class_probabilities: Floats, time_s: float) -> None:
        box_gain, gain = (-math.expm1((self.last_s - time_s) / span) for span in (BOX_SMOOTHING_S, SCORE_SMOOTHING_S))
        self.box = self.box + box_gain * (box - self.box)
        self.score += gain * (score - self.score)
        self.class_probabilities = self.class_probabilities + gain * (class_probabilities - self.class_probabilities)
        self.last_s = time_s


class VideoTracker:
    """A track is shown once its smoothed score reaches `show`; weaker detections only continue it."""

    def __init__(self, thresholds: Thresholds, sensitivity: Sensitivity = "normal") -> None:
        self.sensitivity = sensitivity
        self.min_score, self._show_score = thresholds.keep, thresholds.show
        self._tracks: list[_Track] = []
        self._ids = itertools.count(1)
        self._previous_s = -math.inf

    def update(self, observation: Observation) -> Verdict:
        detections, time_s = observation.detections, observation.time_s
        if observation.still:
            self.reset()
        # A track seen on the previous frame has not been missed, however slow the source.
        self._tracks = [
            track
            for track in self._tracks
            if track.last_s == self._previous_s or (track.id and time_s - track.last_s <= FORGET_S)
        ]
        self._previous_s = time_s
        continued = self._associate(detections)
        for index, (box, score) in enumerate(zip(detections.boxes, detections.scores.tolist(), strict=True)):
            if index in continued:
                continued[index].absorb(box, score, detections.class_probabilities[index], time_s)
            else:
                self._tracks.append(_Track(box, score, detections.class_probabilities[index], time_s, time_s))
        for track in self._tracks:
            if (
                not track.id
                and track.score >= self._show_score
                and (observation.still or track.last_s - track.first_s >= CONFIRM_S)
            ):
                track.id = next(self._ids)
        nodules = tuple(
            TrackedNodule(track.id, tuple(track.box.tolist()), track.score, tuple(track.class_probabilities.tolist()))
            for track in self._tracks
            if track.id and time_s - track.last_s <= COAST_S
        )
        return Verdict(nodules)

    def reset(self) -> None:
        self._tracks = []

    def _associate(self, detections: Detections) -> dict[int, _Track]:
        """Best overlap first. Shown tracks choose before tentative ones, which would take their place."""
        continued: dict[int, _Track] = {}
        if self._tracks and len(detections):
            overlap = box_iou(np.stack([track.box for track in self._tracks]), detections.boxes)
            pairs = np.argwhere(overlap >= MIN_IOU).tolist()
            for row, index in sorted(pairs, key=lambda p: (not self._tracks[p[0]].id, -overlap[p[0], p[1]])):
                if index not in continued and self._tracks[row] not in continued.values():
                    continued[index] = self._tracks[row]
        return continued
