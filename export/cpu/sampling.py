"""Bilinear sampling as weighted sums of a table's rows.

GridSample fetches each channel of each point on its own, from maps that must first be transposed. A row holds a
pixel's channels side by side, as a convolution leaves them, and is read in one go.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MIN_SIDE = 2


class Corners(NamedTuple):
    """The four pixels around each point."""

    numbers: Tensor  # [4, points], of rows in the table
    weights: Tensor


class WeightedRows(nn.Module):
    """table [rows, C], numbers [B, K] and weights [B, K] → [B, C]."""

    def forward(self, table: Tensor, numbers: Tensor, weights: Tensor) -> Tensor:
        return (weights[:, None] @ F.embedding(numbers, table))[:, 0]


class Sampler(nn.Module):
    """Each group of each query sums some points, with zero outside their maps.

    The table holds square maps one after another, pixel by pixel. A pixel has a row for each group, or one for all.
    Points come flat, by query, group and point, since a CPU vectorises only along the last axis.
    """

    def __init__(self, sides: list[int], points: int, queries: int, groups: int, rows_per_pixel: int) -> None:
        """A group takes `points` from each of the maps, whose `sides` are at least `MIN_SIDE`."""
        super().__init__()
        side = torch.tensor(sides).repeat_interleave(points)
        areas = torch.tensor(sides) ** 2
        first_pixel = (areas.cumsum(0) - areas).repeat_interleave(points)
        first_row = first_pixel * rows_per_pixel + torch.arange(groups)[:, None] % rows_per_pixel
        self.bag_size, self.rows_per_pixel, self.rows = len(side), rows_per_pixel, WeightedRows()
        self.side = nn.Buffer(side.repeat(queries * groups)[None].float())
        self.first_row = nn.Buffer(first_row.flatten().repeat(queries)[None].float())
        self.right, self.down = map(nn.Buffer, torch.tensor([[0.0, 1, 0, 1], [0, 0, 1, 1]])[..., None])

    def corners(self, x: Tensor, y: Tensor, weights: Tensor) -> Corners:
        """Each is [1, points]. The first pixel's centre is at (0, 0)."""
        (column, across), (row, down) = self._neighbours(x, self.right), self._neighbours(y, self.down)
        numbers = (row * self.side + column) * self.rows_per_pixel + self.first_row
        return Corners(numbers.int(), across * down * weights)

    def forward(self, table: Tensor, corners: Corners) -> Tensor:
        """[queries · groups · C]."""
        return self.rows(table, *(part.view(-1, self.bag_size) for part in corners)).view(4, -1).sum(0)

    def _neighbours(self, position: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """The pixel of each of the four corners, and its share. Near an edge the pair moves inside the map."""
        pixel = position.floor().relu().minimum(self.side - MIN_SIDE) + step
        return pixel, (1 - (position - pixel).abs()).relu()
