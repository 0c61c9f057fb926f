"""Prior-Guided DETR, as the training loop sees it."""

from itertools import takewhile
from typing import cast

from torch import Tensor, nn

from export.quantise import is_rounded, on_quantisation_grid
from models.boxes import Pixels
from models.bundle import Bundle
from models.prior_detr.network import PriorDetr
from models.prior_detr.shape_prior import ShapePrior
from realtime.sources.phantom import SCAN_AREA, Phantom
from trainer.config import PriorDetrRecipe
from trainer.dataset import Targets
from trainer.inheritance import inherited_network
from trainer.method import Method
from trainer.prior_detr.dataset import UltrasoundSet
from trainer.prior_detr.loss import detection_loss
from trainer.splits import Splits

PARITY_FRAMES = (70, 90, 215, 240)  # of the phantom: each nodule, twice
NEW_CLASS_BOOST = 10  # of the score layers' learning rate: a new class starts from nothing, unlike the rest


class PriorDetrMethod(Method):
    def __init__(self, recipe: PriorDetrRecipe, splits: Splits, parent: Bundle | None = None) -> None:
        self.parent = parent
        self.recipe, self.data = recipe, UltrasoundSet(splits.training_images, splits.classes, recipe)
        self.limits = [
            "It was trained on grey B-mode stills, and has not been validated clinically or on real nodule video."
        ]

    def new_network(self, resuming: bool) -> PriorDetr:
        if self.parent:
            return cast(PriorDetr, inherited_network(self.parent, self.data.classes))
        network = PriorDetr(self.recipe.model, len(self.data.classes), self.recipe.pretrained and not resuming)
        sizes = self.data.nodule_sizes()
        for module in network.modules():
            if isinstance(module, ShapePrior):
                module.fit(sizes)
        return network

    def freeze(self, network: PriorDetr) -> nn.Module:
        """The first layers suffer most from INT8. Rounded now, they cost nothing later: the rest adapts to them."""
        backbone = network.backbone
        stages: int = self.recipe.frozen_stages
        if self.parent:  # what it kept rounded stays so
            stages = max(stages, len(list(takewhile(is_rounded, backbone.stages))))
        frozen = nn.ModuleList([backbone.stem, *backbone.stages[:stages]] if stages else []).requires_grad_(False)
        for module in frozen.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.copy_(on_quantisation_grid(module.weight))
        return frozen

    def learning_rate(self, parameter_name: str) -> float:
        if self.parent and ".scores." in parameter_name and not set(self.data.classes) <= {*self.parent.card.classes}:
            return NEW_CLASS_BOOST * self.recipe.learning_rate
        pretrained = parameter_name.startswith("backbone.") and ".aa." not in parameter_name  # SDFPR starts afresh
        return self.recipe.backbone_learning_rate if pretrained else self.recipe.learning_rate

    def loss(self, network: PriorDetr, pictures: Tensor, targets: Targets) -> Tensor:
        return detection_loss(network, pictures, targets, self.recipe)

    def parity_pictures(self) -> list[Pixels]:
        phantom = Phantom()
        return [self.data.framing.prepare(phantom.screen(index), SCAN_AREA) for index in PARITY_FRAMES]
