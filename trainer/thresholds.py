"""Chooses the scores from which a model shows a nodule, and keeps following it."""

import numpy as np

from models.boxes import Floats
from models.card import Thresholds
from models.processing import Detections
from trainer.accuracy.matching import EXCUSED
from trainer.coco import LabelledSet
from trainer.metrics import AT_50, match_any_class, nodule_count


def scored_hits(data: LabelledSet, found: list[Detections]) -> tuple[Floats, Floats]:
    """Each detection's score, and 1 if it is the first on a nodule of any class, else 0."""
    matches = match_any_class(data, found)
    outcomes = matches.outcomes[0, AT_50]
    counted = outcomes != EXCUSED
    return matches.scores[counted], (outcomes[counted] >= 0).astype(np.float32)


def choose_thresholds(results: list[tuple[LabelledSet, list[Detections]]]) -> Thresholds:
    """Over the pooled sets: show at the best F1, and keep following at the best F2, which favours recall."""
    scores, hits = np.hstack([scored_hits(data, found) for data, found in results])
    nodules = sum(nodule_count(data) for data, _ in results)
    candidates = np.arange(5, 96) / 100
    shown = scores >= candidates[:, None]

    def best(beta: float) -> float:
        f_score = (1 + beta**2) * (shown @ hits) / (shown.sum(1) + beta**2 * nodules)
        # The curve is jagged on a few hundred pictures, so take the middle of its plateau.
        return round(float(np.median(candidates[f_score >= f_score.max() - 0.01])), 2)

    return Thresholds(show=best(1), keep=min(best(1), best(2)))
