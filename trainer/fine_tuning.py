"""The recipe that fine-tunes a bundle: its architecture, on a schedule that fits the amount of data."""

import math

import msgspec

from models.card import Architecture
from models.errors import UserError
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
    if "model" in given and as_recipe({"model": given["model"]}, origin).model != architecture:
        raise UserError(f"{config} describes another network than the one to fine-tune; leave out its [model] table")
    settings = _merged(settings, given | flags) | {"model": model}
    return as_recipe(_schedule(images, as_recipe(settings, origin), "epochs" in settings) | settings, origin)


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
