"""The prediction head and what it returns."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from models.prior_detr.layers import constant_linear, mlp

INITIAL_NODULE_LOGIT = -4.0  # few queries hold a nodule


class Prediction(NamedTuple):
    """Whether a query holds a nodule is asked apart from which kind, which not every set labels."""

    nodule_logits: Tensor  # [N, Q]
    class_logits: Tensor  # [N, Q, classes], given that it is a nodule
    box_logits: Tensor  # [N, Q, 4]; their sigmoid is cxcywh in 0…1

    def queries(self, part: slice) -> Self:
        return type(self)(*(field[:, part] for field in self))


class Head(nn.Module):
    """Scores each query and refines its box."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.scores = nn.Linear(width, 1 + classes)
        self.scores.bias.data[0] = INITIAL_NODULE_LOGIT
        self.box = nn.Sequential(mlp(width, width, width), nn.ReLU(), constant_linear(width, 4))

    def forward(self, queries: Tensor, box_logits: Tensor) -> Prediction:
        with torch.autocast(queries.device.type, enabled=False):  # bfloat16 would round the boxes
            queries = queries.type_as(self.scores.weight)
            scores, refinement = self.scores(queries), self.box(queries)
        return Prediction(scores[..., 0], scores[..., 1:], box_logits + refinement)
