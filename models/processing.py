"""The one definition of what goes into a network and of what its outputs mean."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, Pixels, box_cxcywh_to_xyxy, box_iou


class NetworkOutput(NamedTuple):
    """One picture's queries. The field names are the ONNX graph's output names."""

    scores: Floats  # [Q]
    class_probabilities: Floats  # [Q, classes], given that the query holds a nodule
    boxes_cxcywh: Floats  # [Q, 4], as fractions of the picture

    def is_finite(self) -> bool:
        return all(np.isfinite(field).all() for field in self)


class Region(NamedTuple):
    """A rectangle of whole pixels; x1 and y1 are exclusive."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def whole(cls, image: Pixels) -> Self:
        return cls(0, 0, image.shape[1], image.shape[0])

    @property
    def size(self) -> tuple[int, int]:
        return self.x1 - self.x0, self.y1 - self.y0

    def union(self, other: Self) -> Self:
        return type(self)(*np.minimum(self, other)[:2].tolist(), *np.maximum(self, other)[2:].tolist())

    def crop(self, image: Pixels) -> Pixels:
        return image[self.y0 : self.y1, self.x0 : self.x1]


@dataclass(frozen=True, slots=True)
class Detections:
    """The nodules in one picture, best first."""

    boxes: Floats  # [n, 4]: x0, y0, x1, y1 in source pixels
    scores: Floats  # [n]
    class_probabilities: Floats  # [n, classes], in the order of the model card's classes

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty((0, 0), np.float32))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(self.boxes[chosen], self.scores[chosen], self.class_probabilities[chosen])


def to_grey(image: Pixels) -> Pixels:
    """Grey [H, W] from grey or BGR."""
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def preprocess(scan: Pixels, size: int) -> Pixels:
    """Stretch a grey or BGR scan area to grey [size, size]."""
    return resample(to_grey(scan), size, size)


def resample(grey: Pixels, width: int, height: int) -> Pixels:
    """Speckle aliases under plain bilinear shrinking, and OpenCV's area filter is slow.

    A box filter first lets every pixel count; its sides are odd, so that nothing shifts.
    """
    smoothed = cv2.blur(grey, (grey.shape[1] // width | 1, grey.shape[0] // height | 1))
    return np.asarray(cv2.resize(smoothed, (width, height), interpolation=cv2.INTER_LINEAR))


def postprocess(output: NetworkOutput, view: Region, duplicate_iou: float, min_score: float = 0.0) -> Detections:
    """Merge queries that found the same nodule, and place the boxes in the source's pixels.

    A merged nodule has its best query's score, and the score-weighted mean box and classes,
    which are more exact and steadier from frame to frame than any one query's.
    """
    order = np.argsort(-output.scores, kind="stable")
    scores, probabilities = output.scores[order], output.class_probabilities[order]
    boxes = box_cxcywh_to_xyxy(output.boxes_cxcywh[order]).clip(0, 1)
    strong = np.count_nonzero(scores >= min_score)
    same = (box_iou(boxes[:strong], boxes) >= duplicate_iou) | np.eye(strong, len(boxes), dtype=bool)
    free, leaders = np.ones(len(boxes), bool), []
    for query in range(strong):
        if free[query]:
            same[query] &= free
            free &= ~same[query]
            leaders.append(query)
    votes = same[leaders] * (scores**2 + 1e-12)
    votes /= votes.sum(1, keepdims=True)
    placed = votes @ boxes * np.array(view.size * 2, np.float32) + np.array(view[:2] * 2, np.float32)
    return Detections(placed, scores[leaders], votes @ probabilities)
