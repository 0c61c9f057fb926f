"""The two training methods, and which of them a recipe describes."""

from models.bundle import Bundle
from trainer.config import AnyRecipe, MsDetRecipe
from trainer.msdet.method import MsDetMethod
from trainer.prior_detr.method import PriorDetrMethod
from trainer.splits import Splits


def method_for(recipe: AnyRecipe, splits: Splits, parent: Bundle | None = None) -> PriorDetrMethod | MsDetMethod:
    """With a `parent`, of the recipe's architecture, it fine-tunes that."""
    if isinstance(recipe, MsDetRecipe):
        return MsDetMethod(recipe, splits, parent)
    return PriorDetrMethod(recipe, splits, parent)
