"""`DeformableAttention`'s sampling in one pass: placing the points, their softmax, and sampling every level."""

import itertools

import triton
import triton.language as tl
from torch import Tensor

from models.kernels.tiles import read, read_bilinear, row_stride, tile, tiling


@triton.jit
def _deformable_sampling(
    values: tl.tensor,
    offsets: tl.tensor,
    logits: tl.tensor,
    boxes: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    box_count: tl.tensor,
    STRIDES: tl.constexpr,
    SHAPE: tl.constexpr,
    SIZES: tl.constexpr,
    STARTS: tl.constexpr,
    DOWN: tl.constexpr,
    ACROSS: tl.constexpr,
) -> None:
    QUERIES: tl.constexpr = SHAPE[0]
    HEADS: tl.constexpr = SHAPE[1]
    LEVELS: tl.constexpr = SHAPE[2]
    POINTS: tl.constexpr = SHAPE[3]
    CHANNELS: tl.constexpr = SHAPE[4]
    row, channel, mask = tile(rows, CHANNELS, DOWN, ACROSS)
    query, head = row // HEADS, row % HEADS
    values += query // QUERIES * (STARTS[LEVELS] * STRIDES[0]) + head * CHANNELS + channel
    offsets += query * STRIDES[1] + head * (LEVELS * POINTS * 2)
    logits += query * STRIDES[2] + head * (LEVELS * POINTS)
    boxes += query % box_count * 4
    centre_x, centre_y = read(boxes), read(boxes + 1)
    step_x, step_y = read(boxes + 2) / (2 * POINTS), read(boxes + 3) / (2 * POINTS)

    peak = read(logits)
    for point in tl.static_range(1, LEVELS * POINTS):
        peak = tl.maximum(peak, read(logits + point))
    total, total_weight = tl.zeros((DOWN, ACROSS), tl.float32), tl.zeros((DOWN, 1), tl.float32)
    for level in tl.static_range(LEVELS):
        corner = values + STARTS[level] * STRIDES[0]
        for point in tl.static_range(level * POINTS, (level + 1) * POINTS):
            x = (centre_x + read(offsets + point * 2) * step_x) * SIZES[level] - 0.5
            y = (centre_y + read(offsets + point * 2 + 1) * step_y) * SIZES[level] - 0.5
            weight = tl.exp(read(logits + point) - peak)
            total += weight * read_bilinear(corner, mask, x, y, SIZES[level], SIZES[level], STRIDES[0])
            total_weight += weight
    tl.store(out + row * CHANNELS + channel, total / total_weight, mask)


def deformable_sampling(
    values: Tensor, offsets: Tensor, logits: Tensor, boxes_cxcywh: Tensor, level_sizes: list[int], heads: int
) -> Tensor:
    n, queries, samples = logits.shape
    levels, channels = len(level_sizes), values.shape[-1] // heads
    out = values.new_empty(n, queries, heads * channels)
    rows = n * queries * heads
    grid, tiles = tiling(rows, channels)
    _deformable_sampling[grid](
        values, offsets, logits, boxes_cxcywh.contiguous(), out, rows, boxes_cxcywh.numel() // 4,
        STRIDES=tuple(row_stride(x, 2) for x in (values, offsets, logits)),
        SHAPE=(queries, heads, levels, samples // (heads * levels), channels),
        SIZES=tuple(level_sizes),
        STARTS=tuple(itertools.accumulate((size * size for size in level_sizes), initial=0)),
        **tiles,
    )  # fmt: skip
    return out
