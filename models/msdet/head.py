"""The anchor head of one level, and what its outputs mean."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

ANCHORS_PER_LEVEL = 3
INITIAL_NODULE_LOGIT = -6.0  # few anchors hold a nodule


class Prediction(NamedTuple):
    nodule_logits: Tensor  # [N, A]
    class_logits: Tensor  # [N, A, classes], given that it is a nodule
    boxes_cxcywh: Tensor  # [N, A, 4], in pixels


class Head(nn.Module):
    def __init__(self, width: int, stride: int, classes: int) -> None:
        super().__init__()
        self.stride, self.fields = stride, 1 + classes + 4
        self.anchors = nn.Buffer(torch.full((ANCHORS_PER_LEVEL, 2), 2.0 * stride))  # fitted before training
        self.output = nn.Conv2d(width, ANCHORS_PER_LEVEL * self.fields, 1)
        assert self.output.bias is not None
        nn.init.constant_(self.output.bias[:: self.fields], INITIAL_NODULE_LOGIT)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each anchor's raw fields [N, A, fields], and its prior [A, (x, y, width, height, stride)] in pixels."""
        raw = self.output(x).permute(0, 2, 3, 1).reshape(x.shape[0], -1, self.fields).float()
        rows, columns = ((torch.arange(count, device=x.device).float() + 0.5) * self.stride for count in x.shape[2:])
        y, x, width = torch.meshgrid(rows, columns, self.anchors[:, 0], indexing="ij")
        priors = [x, y, width, self.anchors[:, 1].expand_as(x), torch.full_like(x, self.stride)]
        return raw, torch.stack(priors, -1).flatten(0, 2)


def decode(raw: Tensor, priors: Tensor) -> Prediction:
    """A box lies up to half a cell beyond its own, and is up to four times its anchor's size."""
    centres = priors[..., :2] + (2 * raw[..., -4:-2].sigmoid() - 1) * priors[..., 4:]
    sizes = raw[..., -2:].sigmoid().square() * (4 * priors[..., 2:4])
    return Prediction(raw[..., 0], raw[..., 1:-4], torch.cat([centres, sizes], -1))
