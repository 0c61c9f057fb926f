"""The teacher: the same detector on a pretrained vision transformer, which is too slow to ship but sees more."""

import re
from typing import Any

import timm
import torch.nn.functional as F
from msgspec.structs import replace
from torch import Tensor, nn

from models.prior_detr.msffm import MSFFM
from models.prior_detr.network import PriorDetr
from trainer.config import PriorDetrRecipe, TeacherConfig
from trainer.prior_detr.method import PriorDetrMethod
from trainer.splits import Splits

DROP_PATH = 0.1


class TransformerBackbone(nn.Module):
    """Returns its middle block's tokens as the map at stride 8, and its last one's at strides 16 and 32."""

    def __init__(self, config: TeacherConfig, pretrained: bool) -> None:
        super().__init__()
        self.transformer: Any = timm.create_model(
            config.backbone, pretrained, in_chans=1, num_classes=0, dynamic_img_size=True, drop_path_rate=DROP_PATH
        )
        self.side = config.patches * self.transformer.patch_embed.patch_size[0]
        self.transformer.set_input_size((self.side, self.side))
        self.depth, self.channels = len(self.transformer.blocks), [self.transformer.embed_dim] * 3

    def forward(self, x: Tensor) -> list[Tensor]:
        middle, last = self.transformer.forward_intermediates(
            F.interpolate(x, self.side, mode="bilinear"), [self.depth // 2 - 1, -1], norm=True, intermediates_only=True
        )
        size = x.shape[-1]
        fine, medium = (F.interpolate(m, size // s, mode="bilinear") for m, s in ((middle, 8), (last, 16)))
        return [fine, medium, F.avg_pool2d(medium, 2)]


class TeacherMethod(PriorDetrMethod):
    def __init__(self, recipe: PriorDetrRecipe, splits: Splits) -> None:
        assert recipe.teacher is not None
        self.config = config = recipe.teacher
        schedule = {"epochs": config.epochs, "batch_size": config.batch_size, "ema_decay": config.ema_decay}
        super().__init__(replace(recipe, frozen_stages=0, **schedule), splits)

    def new_network(self, resuming: bool) -> PriorDetr:
        network: Any = PriorDetr(self.recipe.model, len(self.data.classes))
        network.backbone = TransformerBackbone(self.config, self.recipe.pretrained and not resuming)
        network.msffm = MSFFM(network.backbone.channels, self.recipe.model)
        self._depth = network.backbone.depth
        return network

    def learning_rate(self, parameter_name: str) -> float:
        """Earlier blocks move less, which keeps what pretraining taught them."""
        if not parameter_name.startswith("backbone."):
            return self.recipe.learning_rate
        block = re.search(r"\.blocks\.(\d+)\.", parameter_name)
        return self.config.learning_rate * self.config.layer_decay ** (self._depth - 1 - int(block[1] if block else -1))
