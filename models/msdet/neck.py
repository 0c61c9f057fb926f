"""MSDet's neck: top-down, then bottom-up."""

import torch
from torch import Tensor, nn

from models.msdet.config import MsDetConfig
from models.msdet.erd import ERD
from models.msdet.layers import ACTIVATIONS, Bottleneck, CrossStage, cbs
from models.msdet.todb import TODB


class Neck(nn.Module):
    """Names end in the stride of the map that they make."""

    def __init__(self, config: MsDetConfig) -> None:
        super().__init__()
        activation, block = ACTIVATIONS[config.activation], ERD if config.erd else Bottleneck
        _, width4, width8, width16, width32 = config.widths

        def fusion(inputs: int, outputs: int) -> CrossStage:
            return CrossStage(inputs, outputs, activation, [block(outputs // 2, activation)])

        self.upsample = nn.Upsample(scale_factor=2)
        self.lateral32, self.top_down16 = cbs(width32, width16, activation), fusion(2 * width16, width16)
        self.lateral16, self.top_down8 = cbs(width16, width8, activation), fusion(2 * width8, width8)
        self.shrink16, self.bottom_up16 = cbs(width8, width8, activation, 3, stride=2), fusion(2 * width8, width16)
        self.shrink32, self.bottom_up32 = cbs(width16, width16, activation, 3, stride=2), fusion(2 * width16, width32)
        self.todb = TODB(width8, width4, activation, fusion(width4, width4)) if config.todb else None

    def forward(self, map4: Tensor, map8: Tensor, map16: Tensor, map32: Tensor) -> list[Tensor]:
        """A map for each head, finest first."""
        lateral32 = self.lateral32(map32)
        lateral16 = self.lateral16(self.top_down16(torch.cat([self.upsample(lateral32), map16], 1)))
        out8 = self.top_down8(torch.cat([self.upsample(lateral16), map8], 1))
        out16 = self.bottom_up16(torch.cat([self.shrink16(out8), lateral16], 1))
        out32 = self.bottom_up32(torch.cat([self.shrink32(out16), lateral32], 1))
        return [out8, out16, out32] if self.todb is None else [self.todb(out8, map4), out8, out16, out32]
