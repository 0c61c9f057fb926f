"""The variants' results, in Markdown."""

from msgspec.structs import replace

from models.card import Accuracy
from trainer.ablation.runs import Outcome
from trainer.ablation.variants import FULL, SECOND_SEED
from trainer.metrics import named_figures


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
