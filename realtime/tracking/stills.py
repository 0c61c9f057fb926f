"""Independent pictures: each detection is a nodule of its own."""

import itertools

from models.card import Sensitivity
from realtime.records import TrackedNodule
from realtime.tracking.protocol import Observation, Verdict


class StillsTracker:
    sensitivity: Sensitivity = "normal"

    def __init__(self, min_score: float) -> None:
        self.min_score = min_score
        self._ids = itertools.count(1)

    def update(self, observation: Observation) -> Verdict:
        detections = observation.detections
        rows = zip(detections.boxes, detections.scores, detections.class_probabilities, strict=True)
        nodules = tuple(
            TrackedNodule(next(self._ids), tuple(box.tolist()), float(score), tuple(classes.tolist()))
            for box, score, classes in rows
        )
        return Verdict(nodules)

    def reset(self) -> None:
        pass
