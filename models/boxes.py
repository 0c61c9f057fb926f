"""Box geometry in NumPy. Boxes are x0, y0, x1, y1 unless a name says otherwise."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]


def box_cxcywh_to_xyxy(boxes: Floats) -> Floats:
    centres, halves = boxes[..., :2], boxes[..., 2:] / 2
    return np.concatenate([centres - halves, centres + halves], -1)


def box_sizes(boxes: Floats) -> Floats:
    """[..., (width, height)]"""
    return boxes[..., 2:] - boxes[..., :2]


def box_centres(boxes: Floats) -> Floats:
    """[..., (x, y)]"""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every pair, [len(first), len(second)]."""
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    overlap = np.maximum(sides, 0).prod(-1)
    return overlap / np.maximum(box_sizes(a).prod(-1) + box_sizes(b).prod(-1) - overlap, 1e-9)


def points_in_boxes(points: Floats, boxes: Floats, margin: float) -> NDArray[np.bool_]:
    """[points, boxes]"""
    return ((points[:, None] > boxes[:, :2] - margin) & (points[:, None] < boxes[:, 2:] + margin)).all(-1)
