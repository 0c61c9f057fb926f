"""Deformable attention, for the encoder's many queries and for the decoder's few."""

import torch
from torch import Tensor, nn

from export.cpu.layers import Convolved, linear
from export.cpu.sampling import Corners, Sampler
from models.prior_detr.attention import DeformableAttention


class _Attention(nn.Module):
    def __init__(self, attention: DeformableAttention, queries: int, rows_per_pixel: int) -> None:
        super().__init__()
        self.heads, self.points, self.weights = attention.heads, attention.points, attention.weights
        self.sampler = Sampler(attention.level_sizes, self.points, queries, self.heads, rows_per_pixel)
        weight, bias = attention.offsets.weight, attention.offsets.bias
        self.offsets = nn.ModuleList(linear(weight[axis::2], bias[axis::2]) for axis in (0, 1))

    def corners(self, queries: Tensor, boxes_cxcywh: Tensor) -> Corners:
        cx, cy, width, height = boxes_cxcywh.chunk(4, -1)
        x, y = (
            (offsets(queries) * (size / (2 * self.points)) + centre).view(1, -1) * self.sampler.side - 0.5
            for offsets, centre, size in zip(self.offsets, (cx, cy), (width, height), strict=True)
        )
        weights = self.weights(queries).view(-1, self.sampler.bag_size).softmax(-1)
        return self.sampler.corners(x, y, weights.view(1, -1))


class ProjectThenSample(_Attention):
    def __init__(self, attention: DeformableAttention, queries: int) -> None:
        super().__init__(attention, queries, rows_per_pixel=attention.heads)
        self.value, self.output = Convolved(attention.value), Convolved(attention.output)

    def forward(self, queries: Tensor, boxes_cxcywh: Tensor, memory: Tensor) -> Tensor:
        table = self.value(memory).reshape(-1, memory.shape[-1] // self.heads)
        return self.output(self.sampler(table, self.corners(queries, boxes_cxcywh)).view(queries.shape))


class SampleThenProject(_Attention):
    """Both steps are linear, so they commute, and only what was sampled needs projecting."""

    def __init__(self, attention: DeformableAttention, queries: int) -> None:
        super().__init__(attention, queries, rows_per_pixel=1)
        value, output = attention.value, attention.output
        by_head = output.weight.unflatten(1, (self.heads, -1))
        weight = torch.einsum("ohd,hdc->ohc", by_head, value.weight.unflatten(0, (self.heads, -1)))
        self.output = linear(weight.flatten(1), output.bias)
        self.value_bias = nn.Buffer(torch.einsum("ohd,hd->ho", by_head, value.bias.view(self.heads, -1)))

    def forward(self, queries: Tensor, boxes_cxcywh: Tensor, memory: Tensor) -> Tensor:
        corners, count = self.corners(queries, boxes_cxcywh), queries.shape[1]
        inside = corners.weights.sum(0).view(1, count, self.heads, -1).sum(-1)  # outside a map, the bias is zero too
        return self.output(self.sampler(memory[0], corners).view(1, count, -1)) + inside @ self.value_bias
