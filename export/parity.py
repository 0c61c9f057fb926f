"""Whether two ways of running a model find the same nodules."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from models.boxes import Pixels, box_iou
from models.bundle import Bundle
from models.card import Precision
from models.processing import Detections, NetworkOutput, Region, postprocess


class Tolerance(NamedTuple):
    min_iou: float
    max_score_gap: float


TOLERANCES: dict[Precision, Tolerance] = {"float32": Tolerance(0.95, 0.02), "int8": Tolerance(0.8, 0.1)}


def agree(first: Detections, second: Detections, threshold: float, tolerance: Tolerance) -> bool:
    """Whether each side's nodules from `threshold` up have a twin on the other side.

    Pass unthresholded detections, so that scores just either side of the threshold still agree.
    """
    twins = (box_iou(first.boxes, second.boxes) >= tolerance.min_iou) & (
        np.abs(first.scores[:, None] - second.scores) <= tolerance.max_score_gap
    )
    return bool(twins[first.scores >= threshold].any(1).all() and twins[:, second.scores >= threshold].any(0).all())


def parity_failure(infer: Callable[[Pixels], NetworkOutput], bundle: Bundle, precision: Precision) -> str | None:
    """How `infer` departs from the bundle's expected detections, or None if it does not."""
    for number, (picture, expected_output) in enumerate(bundle.parity_cases()):
        output = infer(picture)
        if not output.is_finite():
            return f"its output for test picture {number} is not finite"
        expected, actual = (postprocess(o, Region.whole(picture)) for o in (expected_output, output))
        # Down to the best expected score, so that even a model that shows nothing can fail.
        threshold = min(bundle.card.thresholds.show, expected.scores[0])
        if not agree(expected, actual, threshold, TOLERANCES[precision]):
            return f"it finds {_best(actual)} in test picture {number}, where {_best(expected)} is expected"
    return None


def _best(detections: Detections) -> str:
    return f"{detections.boxes[0].round().astype(int).tolist()} at {detections.scores[0]:.2f}"
