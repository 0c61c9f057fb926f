"""Differentiable overlap of boxes. Shapes broadcast, so the same code serves pairs and tables."""

import torch
from torch import Tensor


def iou_and_giou(first_cxcywh: Tensor, second_cxcywh: Tensor) -> tuple[Tensor, Tensor]:
    (centre_a, size_a), (centre_b, size_b) = first_cxcywh.chunk(2, -1), second_cxcywh.chunk(2, -1)
    span = (size_a + size_b) / 2
    distance = torch.maximum((centre_a - centre_b).abs(), (size_a - size_b).abs() / 2)
    overlap, hull = (span - distance).clamp(min=0).prod(-1), (span + distance).prod(-1)
    union = size_a.prod(-1) + size_b.prod(-1) - overlap
    iou = overlap / union
    return iou, iou - 1 + union / hull
