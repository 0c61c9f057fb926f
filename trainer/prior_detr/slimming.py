"""Makes a trained Prior-Guided DETR faster: its backbone is pruned, and then learns to give what it gave before."""

from typing import cast

import torch
from torch import Tensor, nn

from models.bundle import Bundle
from models.prior_detr.network import PriorDetr
from trainer.config import PriorDetrRecipe
from trainer.dataset import Targets
from trainer.inheritance import inherited_network
from trainer.prior_detr.method import PriorDetrMethod
from trainer.prior_detr.pruning import prune_into
from trainer.splits import Splits

PRUNING_PICTURES = 256


class SlimmingMethod(PriorDetrMethod):
    """It needs no labels to learn, so it cannot overfit them. The transformer stays as it is."""

    def __init__(self, recipe: PriorDetrRecipe, splits: Splits, parent: Bundle) -> None:
        super().__init__(recipe, splits, parent)
        self._teacher = cast(PriorDetr, inherited_network(parent, self.data.classes)).eval().requires_grad_(False)

    @property
    def starting_point(self) -> str:
        return f"the pruned {super().starting_point}"

    def new_network(self, resuming: bool) -> PriorDetr:
        network = PriorDetr(self.recipe.model, len(self.data.classes))
        if not resuming:
            prune_into(network, self._teacher, self.data.augmented_pictures(PRUNING_PICTURES))
        return network

    def freeze(self, network: PriorDetr) -> nn.Module:
        """All of it runs as in inference, as the teacher does: with fixed norms and shapes."""
        for part in network.children():
            part.requires_grad_(part in (network.backbone, network.msffm))
        super().freeze(network)
        return network

    def loss(self, network: PriorDetr, pictures: Tensor, targets: Targets) -> Tensor:
        """The share of each level's variance that it misses."""
        teacher = self._teacher.to(pictures.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        levels = zip(network.features(pictures), teacher.features(pictures), strict=True)
        return torch.stack([(own - true).square().mean() / true.var((0, 1, 2)).mean() for own, true in levels]).sum()
