"""MSFFM: the multi-scale spatial-frequency feature mixer."""

import torch
from torch import Tensor, nn

from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.fft_branch import FFTBranch
from models.prior_detr.paconv import SpatialBranch


class DualBranchFusion(nn.Module):
    """Equation 7: α · spatial(x) + (1 - α) · frequency(x), with α learned from 0.5."""

    def __init__(self, spatial: nn.Module, frequency: nn.Module) -> None:
        super().__init__()
        self.spatial, self.frequency = spatial, frequency
        self.alpha = nn.Parameter(torch.tensor([0.5]))

    def forward(self, x: Tensor) -> Tensor:
        return self.alpha * self.spatial(x) + (1 - self.alpha) * self.frequency(x)


def build_mixer(config: PriorDetrConfig, size: int) -> nn.Module:
    """One level's block: the paper's, or another of Table 8's arrangements of its branches."""
    branches = {
        "spatial": SpatialBranch(config.width, config.mixer_ffn_ratio),
        "frequency": FFTBranch(config.width, size),
        "none": nn.Identity(),
    }
    if config.fusion == "parallel":
        return DualBranchFusion(branches["spatial"], branches["frequency"])
    return nn.Sequential(*(branches[name] for name in config.fusion.split("-")))


class MSFFM(nn.Module):
    """Figure 4: a top-down pyramid with a mixer on each of three levels.

    With `fusion="none"` only the projections remain, as in the base detector.
    """

    def __init__(self, channels: list[int], config: PriorDetrConfig) -> None:
        super().__init__()
        self.top_down = config.fusion != "none"
        self.projections = nn.ModuleList(_projection(c, config.width, 1, 1) for c in channels)
        self.mixers = nn.ModuleList(build_mixer(config, config.input_size // s) for s in (8, 16, 32))
        self.coarsest = _projection(channels[-1], config.width, 3, 2) if config.levels == 4 else None

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """Backbone maps [N, C_l, H_l, W_l], finest first → [N, H_l, W_l, width]."""
        mixed: list[Tensor] = []
        for level in reversed(range(len(maps))):
            x = self.projections[level](maps[level]).permute(0, 2, 3, 1)
            if mixed and self.top_down:
                x = _add_upsampled(x, mixed[0])
            mixed.insert(0, self.mixers[level](x))
        if self.coarsest is not None:
            mixed.append(self.coarsest(maps[-1]).permute(0, 2, 3, 1))
        return mixed


def _add_upsampled(fine: Tensor, coarse: Tensor) -> Tensor:
    """Nearest-neighbour upsampling by broadcasting, which never builds the enlarged map.

    With `F.interpolate` here instead, OpenVINO 2026.5 corrupts the stride-16 level.
    """
    n, height, width, channels = coarse.shape
    blocks = fine.reshape(n * height, 2, width, 2, channels)
    return (blocks + coarse.reshape(n * height, 1, width, 1, channels)).reshape(fine.shape)


def _projection(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))
