"""A recipe with its modules off, one at a time and all together."""

from typing import Any

from msgspec.structs import replace

from trainer.config import AnyRecipe, MsDetRecipe, PriorDetrRecipe

FULL, SECOND_SEED, BARE = "full", "second-seed", "no-modules"
MODULES_OFF: dict[type, dict[str, dict[str, Any]]] = {
    PriorDetrRecipe: {"sdfpr": {"sdfpr_stages": ()}, "msffm": {"fusion": "none"}, "dfi": {"interaction": "last"}},
    MsDetRecipe: {module: {module: False} for module in ("todb", "erd", "pcam")},
}


def variants(recipe: AnyRecipe, epochs: int | None = None) -> dict[str, AnyRecipe]:
    """By name. Each validates only after its last epoch, so that none gains from a lucky earlier one."""
    epochs = epochs or recipe.epochs
    ema_decay = round(recipe.ema_decay ** (recipe.epochs / epochs), 8)  # or a short run would average its first weights
    full = replace(recipe, epochs=epochs, validate_every=epochs, ema_decay=ema_decay)
    changes = {f"no-{module}": off for module, off in MODULES_OFF[type(full)].items()}
    changes[BARE] = {key: value for off in changes.values() for key, value in off.items()}
    return {FULL: full, SECOND_SEED: replace(full, seed=full.seed + 1)} | {
        name: replace(full, model=replace(full.model, **off)) for name, off in changes.items()
    }
