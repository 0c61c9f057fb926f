"""Multi-scale deformable attention (Zhu et al. 2021), and the sine embedding of positions."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.layers import constant_linear


class SineEmbedding(nn.Module):
    """[..., D] coordinates in 0…1 → [..., D · width / 2]: the sines of each, then its cosines."""

    frequencies: Tensor
    phases: Tensor

    def __init__(self, config: PriorDetrConfig) -> None:
        super().__init__()
        count = config.width // 4
        frequencies = 2 * math.pi / config.temperature ** (torch.arange(count) / count)
        self.register_buffer("frequencies", frequencies.repeat(2), persistent=False)
        self.register_buffer("phases", torch.tensor([0, math.pi / 2]).repeat_interleave(count), persistent=False)

    def forward(self, coordinates: Tensor) -> Tensor:
        return torch.addcmul(self.phases, coordinates[..., None], self.frequencies).sin().flatten(-2)


class DeformableAttention(nn.Module):
    """Each head of a query averages a few points a level, sampled around its reference box."""

    def __init__(self, config: PriorDetrConfig, level_sizes: list[int]) -> None:
        super().__init__()
        self.level_sizes, self.heads, self.points = level_sizes, config.heads, config.points
        samples = config.heads * len(level_sizes) * config.points
        self.value = nn.Linear(config.width, config.width)
        self.offsets = constant_linear(config.width, samples * 2)
        self.weights = constant_linear(config.width, samples)
        self.output = nn.Linear(config.width, config.width)

        # Each head starts on a ray of its own, from the box's centre to its edge.
        angles = torch.arange(config.heads) * (2 * math.pi / config.heads)
        rays = torch.stack([angles.cos(), angles.sin()], -1)
        rays = rays / rays.abs().amax(-1, keepdim=True)
        steps = torch.arange(1, config.points + 1).repeat(len(level_sizes))
        self.offsets.bias.data.copy_((rays[:, None] * steps[:, None]).flatten())

    def forward(self, queries: Tensor, boxes_cxcywh: Tensor, memory: Tensor) -> Tensor:
        """queries [N, Q, C], boxes [N or 1, Q, 4] in 0…1, memory [N, tokens, C] → [N, Q, C]."""
        n, count, _ = queries.shape
        # Sampling stays in float32: 16 bits cannot place a point within a pixel.
        offsets = self.offsets(queries).float().view(n, count, -1, 2)
        centres, sizes = boxes_cxcywh[:, :, None].chunk(2, -1)
        grid = offsets * (sizes / self.points) + (centres * 2 - 1)
        grid = grid.view(n, count, self.heads, -1, 2).permute(0, 2, 3, 1, 4).flatten(0, 1)
        weights = self.weights(queries).float().view(n, count, self.heads, -1).softmax(-1)
        weights = weights.permute(0, 2, 3, 1).reshape(n * self.heads, 1, -1, count)

        values = self.value(memory).float().transpose(1, 2).split([s * s for s in self.level_sizes], 2)
        samples = [
            F.grid_sample(value.reshape(n * self.heads, -1, size, size), points, align_corners=False)
            for value, size, points in zip(values, self.level_sizes, grid.split(self.points, 1), strict=True)
        ]  # each [N·heads, C / heads, points, Q]
        return self.output((torch.cat(samples, 2) * weights).sum(2).view(n, -1, count).transpose(1, 2))
