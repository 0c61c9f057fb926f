"""MSDet's backbone."""

from itertools import pairwise

from torch import Tensor, nn

from models.msdet.config import MsDetConfig
from models.msdet.layers import ACTIVATIONS, SPP, Bottleneck, CrossStage, cbs


class Backbone(nn.Module):
    def __init__(self, config: MsDetConfig) -> None:
        super().__init__()
        activation = ACTIVATIONS[config.activation]
        self.stem = cbs(1, config.widths[0], activation, 5, stride=2)
        stages = [
            nn.Sequential(
                cbs(inputs, width, activation, 3, stride=2),
                CrossStage(width, width, activation, [Bottleneck(width // 2, activation) for _ in range(blocks)]),
            )
            for (inputs, width), blocks in zip(pairwise(config.widths), config.stage_blocks, strict=True)
        ]
        stages[-1].append(SPP(config.widths[-1], activation))
        self.stages = nn.ModuleList(stages)

    def forward(self, x: Tensor) -> list[Tensor]:
        """The maps at strides 4, 8, 16 and 32."""
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]
