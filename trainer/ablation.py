"""The variants of a recipe that show what each of a paper's modules adds, and the table of their results."""

from typing import Any

import msgspec
from msgspec.structs import replace

from models.card import Accuracy
from trainer.config import AnyRecipe, MsDetRecipe, PriorDetrRecipe
from trainer.metrics import named_figures

FULL, SECOND_SEED, BARE = "full", "second-seed", "no-modules"
MODULES_OFF: dict[type, dict[str, dict[str, Any]]] = {
    PriorDetrRecipe: {"sdfpr": {"sdfpr_stages": ()}, "msffm": {"fusion": "none"}, "dfi": {"interaction": "last"}},
    MsDetRecipe: {module: {module: False} for module in ("todb", "erd", "pcam")},
}


class Outcome(msgspec.Struct, frozen=True):
    parameters: int
    accuracy: dict[str, Accuracy]  # by data set


def variants(recipe: AnyRecipe, epochs: int | None = None) -> dict[str, AnyRecipe]:
    """By name. Each validates only after its last epoch, so that none gains from a lucky earlier one."""
    epochs = epochs or recipe.epochs
    ema_decay = round(recipe.ema_decay ** (recipe.epochs / epochs), 8)  # or a short run would average its first weights
    full = replace(recipe, epochs=epochs, validate_every=epochs, ema_decay=ema_decay)
    if isinstance(full, PriorDetrRecipe):
        full = replace(full, teacher=None)
    changes = {f"no-{module}": off for module, off in MODULES_OFF[type(full)].items()}
    changes[BARE] = {key: value for off in changes.values() for key, value in off.items()}
    return {FULL: full, SECOND_SEED: replace(full, seed=full.seed + 1)} | {
        name: replace(full, model=replace(full.model, **off)) for name, off in changes.items()
    }


def markdown_tables(outcomes: dict[str, Outcome]) -> str:
    """One table a data set, with a row a variant."""
    sets = dict.fromkeys(name for outcome in outcomes.values() for name in outcome.accuracy)
    return "\n".join(_table(name, {v: o for v, o in outcomes.items() if name in o.accuracy}) for name in sets)


def _table(data: str, outcomes: dict[str, Outcome]) -> str:
    figures = {variant: _figures(outcome.accuracy[data]) for variant, outcome in outcomes.items()}
    columns = list(dict.fromkeys(column for row in figures.values() for column in row))
    if FULL in figures and SECOND_SEED in figures:
        first, second = figures[FULL], figures[SECOND_SEED]
        figures["spread between the seeds"] = {c: abs(first[c] - second[c]) for c in first.keys() & second.keys()}
    rows = [[data, "Parameters", *columns], ["---", *["--:"] * (1 + len(columns))]]
    for variant, row in figures.items():
        parameters = f"{outcomes[variant].parameters:,}" if variant in outcomes else ""
        rows.append([variant, parameters, *(f"{row[column]:.3f}" if column in row else "-" for column in columns)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _figures(accuracy: Accuracy) -> dict[str, float]:
    if len(accuracy.ap50_by_class) == 1:  # these would only repeat AP50
        accuracy = replace(accuracy, ap50_by_class={}, ap50_any_class=None)
    return {name: value for name, value in named_figures(accuracy).items() if value is not None}
