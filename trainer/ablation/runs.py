"""Trains and measures variants, and keeps each one's result in a file of its own."""

from pathlib import Path

import msgspec

from models.card import Accuracy
from models.command_line import progress_bar
from models.documents import read_document, write_json
from models.errors import UserError, importing_extra
from trainer.config import AnyRecipe, Settings, as_recipe
from trainer.splits import Splits

CHECKPOINT_SUFFIX = ".pt"


class Outcome(msgspec.Struct, frozen=True):
    parameters: int
    accuracy: dict[str, Accuracy]  # by data set


class _Record[R](msgspec.Struct):
    """One variant's file. It is written before training too, to say what the checkpoint belongs to."""

    config: R
    data_fingerprint: str
    outcome: Outcome | None = None


def run_variants(recipes: dict[str, AnyRecipe], wanted: list[str], splits: Splits, folder: Path) -> dict[str, Outcome]:
    """Train the unfinished ones of `wanted`, and return every finished one, also those of other processes."""
    fingerprint = splits.fingerprint()

    def finished() -> dict[str, Outcome]:
        stored = {name: _stored(folder / f"{name}.json", recipe, fingerprint) for name, recipe in recipes.items()}
        return {name: outcome for name, outcome in stored.items() if outcome}

    for name in wanted:
        if name not in finished():
            _train(_Record(recipes[name], fingerprint), splits, folder / f"{name}.json")
    return finished()


def _stored(path: Path, recipe: AnyRecipe, fingerprint: str) -> Outcome | None:
    """Refuses what another ablation left."""
    if not (path.exists() or path.with_suffix(CHECKPOINT_SUFFIX).exists()):
        return None
    record = read_document(path, _Record[Settings], "give a new --out")
    if (as_recipe(record.config, str(path)), record.data_fingerprint) != (recipe, fingerprint):
        raise UserError(f"{path} is for another recipe, --epochs or data; give the same again, or a new --out")
    return record.outcome


def _train(record: _Record[AnyRecipe], splits: Splits, path: Path) -> None:
    with importing_extra("train", "training"):  # late, so that mistakes are answered before PyTorch has loaded
        from trainer.loop import Trainer
        from trainer.methods import method_for
        from trainer.validation import ValidationSet

    trainer = Trainer(method_for(record.config, splits), splits.validation, path.with_suffix(CHECKPOINT_SUFFIX))
    held_out = trainer.validation + [ValidationSet(data, trainer.data.framing) for data in splits.test]
    write_json(path, record)
    with progress_bar() as progress:
        network = trainer.run(progress, f"{path.stem}, epoch").to(trainer.device)
    accuracy = {each.data.name: each.measure(network, splits.classes) for each in held_out}
    record.outcome = Outcome(sum(parameter.numel() for parameter in network.parameters()), accuracy)
    write_json(path, record)
    trainer.checkpoint.unlink()
