"""Prior DCN, and the plain DCNv4 that the paper compares it with. Maps are channels-last."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.prior_detr.layers import constant_linear
from models.prior_detr.shape_prior import ShapePrior

TAP_GRID = [(float(x), float(y)) for y in (-1, 0, 1) for x in (-1, 0, 1)]  # P_grid
TAPS = len(TAP_GRID)
MAX_SCALE = 6.0  # S_max
INITIAL_OFFSET = 0.5  # inside the clamp at ±1, where a saturated offset would get no gradient


def deformable_sample(value: Tensor, offsets: Tensor, tap_weights: Tensor) -> Tensor:
    """y(p) = Σ_k m_k · value(p + p_k + Δp_k), bilinear, zero outside the map.

    value [N, H, W, G, C], offsets [N, H, W, G, 9, (x, y)] in pixels, tap_weights [N, H, W, G, 9].
    """
    n, height, width, groups, channels = value.shape
    rows = torch.arange(height, device=value.device)[:, None].expand(height, width)
    columns = torch.arange(width, device=value.device).expand(height, width)
    centres = torch.stack([columns, rows], -1)[:, :, None, None] + 0.5  # [H, W, 1, 1, 2]
    size = centres[-1, -1] + 0.5
    grid = offsets * (2 / size) + ((centres + offsets.new_tensor(TAP_GRID)) * (2 / size) - 1)
    samples = F.grid_sample(
        value.permute(0, 3, 4, 1, 2).reshape(n * groups, channels, height, width),
        grid.permute(0, 3, 4, 1, 2, 5).reshape(n * groups, TAPS, height * width, 2),
        align_corners=False,
    )  # [N·G, C, 9, H·W]
    weights = tap_weights.permute(0, 3, 4, 1, 2).reshape(n * groups, 1, TAPS, height * width)
    return (samples * weights).sum(2).reshape(n, groups, channels, height, width).permute(0, 3, 4, 1, 2)


class PriorSampling(nn.Module):
    """Algorithm 1, lines 5 to 16: Δ = reach · clamp((D + P_grid) · σ(S) · S_max, -1, 1).

    That is Equations 2 to 5 in one, since the prior scales the offset and its bound alike.
    """

    def forward(
        self, value: Tensor, offsets: Tensor, scale_logits: Tensor, tap_logits: Tensor, reach: Tensor
    ) -> Tensor:
        """As `deformable_sample`, with scale_logits [N, H, W, G] and reach [G, 2]."""
        scale = scale_logits.sigmoid()[..., None, None] * MAX_SCALE
        base = (offsets + offsets.new_tensor(TAP_GRID)) * scale
        return deformable_sample(value, base.clamp(-1, 1) * reach[:, None], tap_logits.sigmoid())


class DCNv4(nn.Module):
    """Deformable 3×3 sampling with unbounded offsets and tap weights (Table 7's baseline)."""

    def __init__(self, channels: int, width: int, groups: int) -> None:
        super().__init__()
        self.groups = groups
        self.value = nn.Linear(channels, width)
        self.offsets = constant_linear(channels, groups * TAPS * 2)
        self.taps = constant_linear(channels, groups * TAPS, 1 / TAPS)
        self.output = nn.Linear(width, channels)

    def sample(self, x: Tensor, value: Tensor, offsets: Tensor, taps: Tensor) -> Tensor:
        return deformable_sample(value, offsets, taps)

    def forward(self, x: Tensor) -> Tensor:  # [N, H, W, C]
        # Sampling stays in float32: 16 bits cannot place a tap within a pixel.
        value = self.value(x).float().unflatten(-1, (self.groups, -1))
        offsets = self.offsets(x).float().unflatten(-1, (self.groups, TAPS, 2))
        taps = self.taps(x).float().unflatten(-1, (self.groups, TAPS))
        return self.output(self.sample(x, value, offsets, taps).flatten(-2))


class PriorDCN(DCNv4):
    """Algorithm 1: deformable sampling confined to a box that the shape prior proposes."""

    def __init__(self, channels: int, width: int, groups: int) -> None:
        super().__init__(channels, width, groups)
        nn.init.zeros_(self.taps.bias)
        self.prior = ShapePrior(groups)
        self.scale = constant_linear(channels, groups, -math.log(MAX_SCALE / INITIAL_OFFSET - 1))
        self.sampling = PriorSampling()

    def sample(self, x: Tensor, value: Tensor, offsets: Tensor, taps: Tensor) -> Tensor:
        return self.sampling(value, offsets, self.scale(x).float(), taps, self.prior())
