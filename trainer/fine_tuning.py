"""The recipe that fine-tunes a bundle: its architecture, on a schedule that fits the amount of data."""

import math

import msgspec
from msgspec.structs import replace

from models.card import Architecture
from models.errors import UserError
from models.prior_detr.config import PriorDetrConfig
from trainer.config import CONFIG_FOLDER, AnyRecipe, Settings, as_recipe, read_settings

MIN_EPOCHS, MIN_STEPS = 20, 300  # tens of pictures need more epochs than thousands do
VALIDATIONS = 20
AVERAGED_SHARE = 0.1  # of the steps, that the weights' moving average spans
MAX_EMA_DECAY = 0.999


def fine_tuning_recipe(architecture: Architecture, images: int, config: str | None, flags: Settings) -> AnyRecipe:
    """The keys of `config`, and then `flags`, replace those of the shipped fine-tuning recipe."""
    model = msgspec.to_builtins(architecture)
    settings = read_settings(str(CONFIG_FOLDER / "fine-tuning" / f"{model['name']}.toml"))
    given, origin = read_settings(config) if config else {}, config or "the recipe"
    settings = _merged(settings | {"model": model}, given | flags)
    _require_same_or_slimmer(settings, architecture, origin)
    return as_recipe(_schedule(images, as_recipe(settings, origin), "epochs" in settings) | settings, origin)


def _require_same_or_slimmer(settings: Settings, parent: Architecture, origin: str) -> None:
    is_same_kind = isinstance(settings["model"], dict) and settings["model"]["name"] == parent.__struct_config__.tag
    wanted = as_recipe(settings, origin).model if is_same_kind else None
    if isinstance(wanted, PriorDetrConfig) and isinstance(parent, PriorDetrConfig):
        if wanted.block_narrowing < parent.block_narrowing:
            raise UserError(f"{origin} asks for a wider backbone than the model has; leave out block_narrowing")
        wanted = replace(wanted, block_narrowing=parent.block_narrowing)
    if wanted != parent:
        raise UserError(f"{origin} describes another network than the one to fine-tune; leave out its [model] table")


def _merged(defaults: Settings, changes: Settings) -> Settings:
    tables = [key for key, value in changes.items() if isinstance(value, dict) and key in defaults]
    return defaults | changes | {key: defaults[key] | changes[key] for key in tables if isinstance(defaults[key], dict)}


def _schedule(images: int, recipe: AnyRecipe, has_epochs: bool) -> Settings:
    steps_per_epoch = math.ceil(images / recipe.batch_size)
    epochs = recipe.epochs if has_epochs else max(MIN_EPOCHS, math.ceil(MIN_STEPS / steps_per_epoch))
    averaged_steps = max(1, AVERAGED_SHARE * epochs * steps_per_epoch)
    return {
        "epochs": epochs,
        "validate_every": math.ceil(epochs / VALIDATIONS),
        "ema_decay": min(MAX_EMA_DECAY, round(1 - 1 / averaged_steps, 4)),
    }
