"""Pairs boxes with labels by COCO's rules, for all its sizes and overlaps at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask

from models.boxes import Floats, box_sizes
from models.card import ANY_NODULE
from models.processing import Detections
from trainer.coco import LabelledImage, LabelledSet

IOUS = np.linspace(0.5, 0.95, 10)
SIZES = {"all": (0, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}  # box areas
MAX_BOXES = 100  # of one class on one image
FALSE, EXCUSED = -1, -2  # an excused box counts neither way
_LEAST_AREA, _MOST_AREA = np.array(list(SIZES.values())).T[..., None]


class Matches(NamedTuple):
    """A set's boxes of one class, by falling score."""

    scores: Floats  # [boxes]
    images: NDArray[np.intp]  # [boxes]: places in the set
    outcomes: NDArray[np.int16]  # [SIZES, IOUS, boxes], as `match` gives them
    nodules: NDArray[np.int64]  # [SIZES, images]


def match_set(data: LabelledSet, found: list[Detections], scores: list[Floats], name: str | None = None) -> Matches:
    """With the labels of class `name`, or with all. An ignored region of no class holds for each."""
    ranked, outcomes, nodules = [], [], []
    for image, detections, image_scores in zip(data.images, found, scores, strict=True):
        best = np.argsort(-image_scores, kind="stable")[:MAX_BOXES]
        wanted = np.array([name in (None, label) for label in image.names], bool)
        wanted |= image.ignored & np.array([label == ANY_NODULE for label in image.names], bool)
        ranked.append(image_scores[best])
        outcomes.append(match(detections.boxes[best], image.boxes[wanted], image.ignored[wanted]))
        nodules.append(_has_size(image.boxes[wanted & ~image.ignored]).sum(1))
    all_scores, images = np.concatenate(ranked), np.repeat(np.arange(len(ranked)), list(map(len, ranked)))
    order = np.lexsort((_id_ranks(data)[images], -all_scores))
    return Matches(all_scores[order], images[order], np.concatenate(outcomes, -1)[..., order], np.stack(nodules, 1))


def match(boxes: Floats, labels: Floats, ignored: NDArray[np.bool_]) -> NDArray[np.int16]:
    """[SIZES, IOUS, boxes]: the label that each box hits, or FALSE or EXCUSED. Earlier boxes choose first.

    A box takes the free nodule that it overlaps most. Failing that, it is excused by an ignored region, by a nodule
    of another size, or by being of another size itself.
    """
    outcomes = np.where(_has_size(boxes), FALSE, EXCUSED).astype(np.int16)[:, None].repeat(len(IOUS), 1)
    if not (len(boxes) and len(labels)):
        return outcomes
    overlaps = mask.iou(box_xywh(boxes), box_xywh(labels), ignored.tolist())  # if ignored: the share of the box inside
    counted, free = _has_size(labels) & ~ignored, np.ones((len(SIZES), len(IOUS), len(labels)), bool)
    for box in np.flatnonzero(overlaps.max(1) >= IOUS[0]):
        merits = (free & (overlaps[box] >= IOUS[:, None])) * (overlaps[box] + counted[:, None])
        size, iou = np.nonzero(merits.any(-1))
        label = len(labels) - 1 - merits[size, iou, ::-1].argmax(-1)  # the last of equals, as in pycocotools
        outcomes[size, iou, box] = np.where(counted[size, label], label, EXCUSED)
        free[size, iou, label] = ignored[label]
    return outcomes


def labels_hit(image: LabelledImage, detections: Detections) -> NDArray[np.int16]:
    """Each detection's outcome at IoU 0.5, whatever its class and size."""
    return match(detections.boxes, image.boxes, image.ignored)[0, 0]


def box_xywh(boxes: Floats) -> NDArray[np.float64]:
    return np.concatenate([boxes[..., :2], box_sizes(boxes)], -1, dtype=np.float64)


def _has_size(boxes: Floats) -> NDArray[np.bool_]:
    """[SIZES, boxes]"""
    areas = box_sizes(boxes).prod(-1, dtype=np.float64)
    return (areas >= _LEAST_AREA) & (areas <= _MOST_AREA)


def _id_ranks(data: LabelledSet) -> NDArray[np.intp]:
    """Equal scores, which INT8 often gives, go by image id, as in pycocotools."""
    keys = [(isinstance(image.id, str), image.id) for image in data.images]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
