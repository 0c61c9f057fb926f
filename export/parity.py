"""Whether two ways of running a model find the same nodules."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from export.backends.protocol import Backend
from models.boxes import Pixels, box_iou
from models.bundle import Bundle
from models.card import Precision
from models.processing import Detections, NetworkOutput, Region, postprocess


class Tolerance(NamedTuple):
    min_iou: float
    max_score_gap: float
    max_box_gap: float  # of a raw query, as a fraction of the picture


TOLERANCES: dict[Precision, Tolerance] = {
    "float32": Tolerance(0.95, 0.02, 0.01),
    "float16": Tolerance(0.95, 0.02, 0.01),
    "int8": Tolerance(0.8, 0.1, 0.05),
}
# Not all: where queries are the encoder's best tokens, rounding decides which of the weakest get in.
MIN_QUERY_SHARE = 0.75


class ParityError(RuntimeError):
    def __str__(self) -> str:
        return f"it fails its parity check, as {self.args[0]}"


def agree(first: Detections, second: Detections, threshold: float, tolerance: Tolerance) -> bool:
    """Whether each side's nodules from `threshold` up have a twin on the other side.

    Pass unthresholded detections, so that scores just either side of the threshold still agree.
    """
    twins = (box_iou(first.boxes, second.boxes) >= tolerance.min_iou) & (
        np.abs(first.scores[:, None] - second.scores) <= tolerance.max_score_gap
    )
    return bool(twins[first.scores >= threshold].any(1).all() and twins[:, second.scores >= threshold].any(0).all())


def matching_share(expected: NetworkOutput, actual: NetworkOutput, tolerance: Tolerance) -> float:
    """The share of raw queries, however weak, that have a twin on the other side. Their order may differ."""
    score_gaps = np.abs(expected.scores[:, None] - actual.scores)
    box_gaps = np.abs(expected.boxes_cxcywh[:, None] - actual.boxes_cxcywh).max(-1)
    twins = (score_gaps <= tolerance.max_score_gap) & (box_gaps <= tolerance.max_box_gap)
    return float(min(twins.any(0).mean(), twins.any(1).mean()))


def require_parity(backend: Backend, bundle: Bundle) -> None:
    """Raise `ParityError` unless the backend gives the bundle's expected output."""
    pictures, expected_outputs = zip(*bundle.parity_cases(), strict=True)
    tolerance = TOLERANCES[backend.precision]
    for number, output in _outputs(backend, pictures):
        if not output.is_finite():
            raise ParityError(f"its output for test picture {number} is not finite")
        whole, duplicate_iou = Region.whole(pictures[number]), bundle.card.architecture.duplicate_iou
        expected, actual = (postprocess(o, whole, duplicate_iou) for o in (expected_outputs[number], output))
        # Down to the best expected score, so that even a model that shows nothing can fail.
        threshold = min(bundle.card.thresholds.show, expected.scores[0])
        if not agree(expected, actual, threshold, tolerance):
            raise ParityError(f"it finds {_best(actual)} in test picture {number}, where {_best(expected)} is expected")
        if (share := matching_share(expected_outputs[number], output, tolerance)) < MIN_QUERY_SHARE:
            raise ParityError(f"only {share:.0%} of its raw scores and boxes for test picture {number} are as expected")


def _outputs(backend: Backend, pictures: tuple[Pixels, ...]) -> Iterator[tuple[int, NetworkOutput]]:
    """Each picture alone, and then in every place of every lane's batch."""
    yield from enumerate(map(backend, pictures))
    if backend.batch_size > 1:
        numbers = list(itertools.islice(itertools.cycle(range(len(pictures))), backend.batch_size))
        for _ in range(backend.lanes):
            yield from zip(numbers, backend.batch([pictures[number] for number in numbers]), strict=True)


def _best(detections: Detections) -> str:
    return f"{detections.boxes[0].round().astype(int).tolist()} at {detections.scores[0]:.2f}"
