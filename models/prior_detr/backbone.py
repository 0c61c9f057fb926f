"""A grey-scale ResNet with SDFPR inside its residual blocks."""

from typing import Any

import timm
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from models.errors import UserError
from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.sdfpr import SDFPR


class Backbone(nn.Module):
    """Returns the maps at strides 8, 16 and 32."""

    def __init__(self, config: PriorDetrConfig, pretrained: bool) -> None:
        super().__init__()
        resnet: Any = timm.create_model(config.backbone, pretrained=pretrained, in_chans=1)
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
        stages = [resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4]
        if config.stage_blocks:
            stages = [stage[:kept] for stage, kept in zip(stages, config.stage_blocks, strict=True)]
        if config.block_widths:
            for stage, width in zip(stages, config.block_widths, strict=True):
                for block in stage:
                    _narrow(block, width)
        for number in config.sdfpr_stages:
            for block in stages[number - 1]:
                # timm's anti-aliasing slot follows the 3×3 convolution in both kinds of block.
                block.aa = nn.Sequential(block.aa, SDFPR(block.conv2.in_channels, config))
        self.stages = nn.ModuleList(stages)
        self.channels: list[int] = [level["num_chs"] for level in resnet.feature_info[2:]]

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.stem(x)
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return maps[1:]


def _narrow(block: nn.Module, width: int) -> None:
    """Between its two convolutions, which start afresh."""
    if not isinstance(block, BasicBlock):
        raise UserError("only a backbone of basic blocks, such as ResNet-18, can have block_widths")
    block.conv1 = nn.Conv2d(block.conv1.in_channels, width, 3, block.stride, 1, bias=False)
    block.bn1 = nn.BatchNorm2d(width)
    block.conv2 = nn.Conv2d(width, block.conv2.out_channels, 3, 1, 1, bias=False)
