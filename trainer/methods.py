"""The training methods, and which of them a recipe describes."""

from models.bundle import Bundle
from trainer.config import AnyRecipe, MsDetRecipe
from trainer.msdet.method import MsDetMethod
from trainer.prior_detr.method import PriorDetrMethod
from trainer.prior_detr.slimming import SlimmingMethod
from trainer.splits import Splits


def method_for(recipe: AnyRecipe, splits: Splits, parent: Bundle | None = None) -> PriorDetrMethod | MsDetMethod:
    """With a `parent`, it fine-tunes that; or slims it, if the recipe's network is narrower."""
    if isinstance(recipe, MsDetRecipe):
        return MsDetMethod(recipe, splits, parent)
    if parent and parent.card.architecture != recipe.model:
        return SlimmingMethod(recipe, splits, parent)
    return PriorDetrMethod(recipe, splits, parent)
