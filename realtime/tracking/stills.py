"""Independent pictures: each detection is a nodule of its own."""

import itertools

from models.processing import Detections
from realtime.records import TrackedNodule


class StillsTracker:
    def __init__(self, min_score: float) -> None:
        self.min_score = min_score
        self._ids = itertools.count(1)

    def update(self, detections: Detections, time_s: float) -> tuple[TrackedNodule, ...]:
        rows = zip(detections.boxes, detections.scores, detections.class_probabilities, strict=True)
        return tuple(
            TrackedNodule(next(self._ids), tuple(box.tolist()), float(score), tuple(classes.tolist()))
            for box, score, classes in rows
        )

    def reset(self) -> None:
        pass
