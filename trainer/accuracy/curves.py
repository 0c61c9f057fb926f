"""Curves over the score threshold. Boxes are ranked once, so that a resample of the images only reweights them."""

import numpy as np
from numpy.typing import NDArray

from models.boxes import box_centres, box_sizes
from models.processing import Detections
from trainer.accuracy.bootstrap import Copies, share
from trainer.accuracy.matching import FALSE, IOUS, SIZES, Matches
from trainer.coco import LabelledSet

RECALLS = np.linspace(0, 1, 101)
FALSE_POSITIVES_PER_SLICE = 0.5


class PrecisionRecall:
    """COCO's curves for one class and size."""

    def __init__(self, matches: Matches, size: str = "all") -> None:
        place = list(SIZES).index(size)
        outcomes, self._nodules = matches.outcomes[place], matches.nodules[place]
        # Most boxes are false at every overlap, so they are counted once for all ten curves.
        stray = (outcomes == FALSE).all(0)
        near = (outcomes >= FALSE).any(0) & ~stray
        self._stray_images, self._strays_before = matches.images[stray], stray.cumsum()[near]
        self._images = matches.images[near]
        self._is_hit, self._counts = (np.ascontiguousarray(outcomes[:, near] >= least) for least in (0, FALSE))

    def precision(self, copies: Copies) -> NDArray[np.float64] | None:
        """[IOUS, RECALLS]: the best precision at that recall or a higher one. None without a nodule."""
        if not (nodules := int(copies @ self._nodules)):
            return None
        weights = copies[self._images]
        strays = np.append(0, copies[self._stray_images].cumsum())[self._strays_before]
        hits, boxes = (self._is_hit * weights).cumsum(1), (self._counts * weights).cumsum(1) + strays
        best = np.zeros((len(IOUS), len(weights) + 1))  # the last 0 is for a recall that is never reached
        best[:, :-1] = np.maximum.accumulate((hits / np.maximum(boxes, 1))[:, ::-1], 1)[:, ::-1]
        hits_needed = np.searchsorted(np.arange(nodules + 1) / nodules, RECALLS)
        return np.array([row[reached.searchsorted(hits_needed)] for row, reached in zip(best, hits, strict=True)])


class HitRate:
    """The share of nodules hit at `FALSE_POSITIVES_PER_SLICE`, by LUNA16's rule.

    A hit has its centre within the nodule's radius. Further hits, and those on ignored regions, count neither way.
    """

    def __init__(self, data: LabelledSet, found: list[Detections]) -> None:
        best, false = [], []
        for image, detections in zip(data.images, found, strict=True):
            distances = np.linalg.norm(box_centres(detections.boxes)[:, None] - box_centres(image.boxes), axis=-1)
            hits = distances < box_sizes(image.boxes).mean(1) / 2
            best.append((hits * detections.scores[:, None]).max(0, initial=0)[~image.ignored])
            false.append(detections.scores[~hits.any(1)])
        self._best_scores, self._nodule_images = _by_falling_score(best)
        false_scores, self._false_images = _by_falling_score(false)
        self._false_scores = np.append(false_scores, 0)

    def __call__(self, copies: Copies) -> float | None:
        allowed = int(FALSE_POSITIVES_PER_SLICE * copies.sum())
        first_refused = self._false_scores[copies[self._false_images].cumsum().searchsorted(allowed, "right")]
        nodules = copies[self._nodule_images]
        return share(nodules @ (self._best_scores > first_refused), int(nodules.sum()))


def _by_falling_score(scores_by_image: list[np.ndarray]) -> tuple[np.ndarray, NDArray[np.intp]]:
    """The scores, and the image of each."""
    scores = np.concatenate(scores_by_image)
    order = np.argsort(-scores)
    return scores[order], np.repeat(np.arange(len(scores_by_image)), list(map(len, scores_by_image)))[order]
