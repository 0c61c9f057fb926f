"""The anchor head of one level, and what it returns."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

ANCHORS_PER_LEVEL = 3
INITIAL_NODULE_LOGIT = -6.0  # few anchors hold a nodule


class LevelPrediction(NamedTuple):
    nodule_logits: Tensor  # [N, H, W, anchors]
    class_logits: Tensor  # [N, H, W, anchors, classes], given that it is a nodule
    boxes_cxcywh: Tensor  # [N, H, W, anchors, 4], in pixels


class Head(nn.Module):
    """A box lies up to half a cell beyond its own, and is up to four times its anchor's size."""

    def __init__(self, width: int, stride: int, classes: int) -> None:
        super().__init__()
        self.stride, self.parts = stride, [1, classes, 2, 2]
        self.anchors = nn.Buffer(torch.full((ANCHORS_PER_LEVEL, 2), 2.0 * stride))  # fitted before training
        self.output = nn.Conv2d(width, ANCHORS_PER_LEVEL * sum(self.parts), 1)
        assert self.output.bias is not None
        nn.init.constant_(self.output.bias[:: sum(self.parts)], INITIAL_NODULE_LOGIT)

    def forward(self, x: Tensor) -> LevelPrediction:
        raw = self.output(x).permute(0, 2, 3, 1).unflatten(-1, (ANCHORS_PER_LEVEL, -1)).float()
        nodule, kind, shift, size = raw.split(self.parts, -1)
        columns, rows = (torch.arange(count, device=x.device).float() for count in (x.shape[3], x.shape[2]))
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)[:, :, None]
        centres = (cells - 0.5 + 2 * shift.sigmoid()) * self.stride
        sizes = size.sigmoid().square() * (4 * self.anchors)
        return LevelPrediction(nodule.squeeze(-1), kind, torch.cat([centres, sizes], -1))
