"""MSFFM's spatial branch, built around PAConv. Maps are channels-last."""

import torch.nn.functional as F
from torch import Tensor, nn

from models.prior_detr.layers import BatchNorm, DepthwiseConv, mlp

GROUP_CHANNELS = 8


def dynamic_convolution(x: Tensor, kernels: Tensor) -> Tensor:
    """Convolve x [N, H, W, C] with a 3×3 kernel per pixel and group, kernels [N, H, W, 9, G].

    Channel c belongs to group c mod G.
    """
    _, height, width, _ = x.shape
    padded = F.pad(x, (0, 0, 1, 1, 1, 1)).unflatten(-1, (-1, kernels.shape[-1]))
    first, *rest = (
        padded[:, tap // 3 : tap // 3 + height, tap % 3 : tap % 3 + width] * kernel
        for tap, kernel in enumerate(kernels.split(1, dim=3))
    )
    return sum(rest, first).flatten(-2)


class PAConv(nn.Module):
    """Equation 6: perceive a 7×7 neighbourhood, then aggregate 3×3 with the weights it suggests."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.perceive = nn.Sequential(
            nn.Linear(channels, half),
            nn.ReLU(),
            DepthwiseConv(half, 7),
            BatchNorm(half),
            mlp(half, half, 9 * channels // GROUP_CHANNELS),
        )
        self.norm = BatchNorm(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(dynamic_convolution(x, self.perceive(x).unflatten(-1, (9, -1))))


class SpatialBranch(nn.Module):
    """Figure 4, top: depthwise convolution, squeeze-excitation, PAConv and an FFN, with skips."""

    def __init__(self, channels: int, ffn_ratio: int) -> None:
        super().__init__()
        self.local = DepthwiseConv(channels, 3)
        self.excite = mlp(channels, channels // 4, channels)
        self.paconv = PAConv(channels)
        self.ffn = mlp(channels, channels * ffn_ratio, channels)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.local(x)
        x = x * self.excite(x.mean((1, 2), keepdim=True)).sigmoid()
        x = x + self.paconv(x)
        return x + self.ffn(x)
