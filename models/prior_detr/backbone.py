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
        narrowing = config.block_narrowing
        resnet: Any = timm.create_model(config.backbone, pretrained, in_chans=1, block_reduce_first=narrowing)
        if narrowing > 1 and not isinstance(resnet.layer1[0], BasicBlock):
            raise UserError(f"the blocks of {config.backbone} are narrow already; leave out block_narrowing")
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
        stages = [resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4]
        if config.stage_blocks:
            stages = [stage[:kept] for stage, kept in zip(stages, config.stage_blocks, strict=True)]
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
