"""python -m trainer.ablate"""

import os
from pathlib import Path

import msgspec

from models.command_line import progress_bar, run_command
from models.documents import read_document, write_json
from models.errors import UserError
from trainer.ablation import Outcome, markdown_tables, variants
from trainer.config import AnyRecipe, Settings, as_recipe, load_config
from trainer.splits import Splits, read_splits

TABLE, CHECKPOINT_SUFFIX = "ablation.md", ".pt"


class _Record[R](msgspec.Struct):
    """One variant's file. It is written before training too, to say what the checkpoint belongs to."""

    config: R
    data_fingerprint: str
    outcome: Outcome | None = None


def main(*, config: str, data: list[Path], out: Path, epochs: int | None = None, only: list[str] | None = None) -> None:
    """Train a recipe with each of its paper's modules off, and tabulate the accuracy. Run it again to resume.

    Args:
        config: A recipe's name or file, as for trainer.train.
        data: Folders of COCO files, as for trainer.train.
        out: The folder for each variant's figures, and for the table, ablation.md.
        epochs: Of every variant. By default, the recipe's.
        only: Train just these variants: full, second-seed, no-modules, and no-sdfpr, no-msffm, no-dfi or no-todb,
            no-erd, no-pcam. Processes with different variants can share one --out.
    """
    if epochs is not None and epochs < 1:
        raise UserError("--epochs must be 1 or more")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("an ablation does not run under a launcher; start a process a GPU, each with its own --only")
    recipes = variants(load_config(config), epochs)
    if unknown := set(only or ()) - recipes.keys():
        raise UserError(f"this recipe has no variant {min(unknown)!r}; give --only some of {', '.join(recipes)}")
    splits = read_splits(data)
    fingerprint = splits.fingerprint()

    def finished() -> dict[str, Outcome]:
        stored = {name: _stored(out / f"{name}.json", recipe, fingerprint) for name, recipe in recipes.items()}
        return {name: outcome for name, outcome in stored.items() if outcome}

    for name in only or recipes:
        if name not in finished():
            _train(_Record(recipes[name], fingerprint), splits, out / f"{name}.json")
    tables = markdown_tables(outcomes := finished())
    (out / TABLE).write_text(tables, "utf-8")
    print(tables)
    print(f"Saved as {out / TABLE}: {len(outcomes)} of {len(recipes)} variants")


def _stored(path: Path, recipe: AnyRecipe, fingerprint: str) -> Outcome | None:
    """Refuses what another ablation left."""
    if not (path.exists() or path.with_suffix(CHECKPOINT_SUFFIX).exists()):
        return None
    record = read_document(path, _Record[Settings], "give a new --out")
    if (as_recipe(record.config, str(path)), record.data_fingerprint) != (recipe, fingerprint):
        raise UserError(f"{path} is for another recipe, --epochs or data; give the same again, or a new --out")
    return record.outcome


def _train(record: _Record[AnyRecipe], splits: Splits, path: Path) -> None:
    try:  # late, so that mistakes are answered before PyTorch has loaded
        from trainer.loop import Trainer
        from trainer.methods import method_for
        from trainer.validation import ValidationSet
    except ModuleNotFoundError as error:
        raise UserError(f"training needs {error.name}; install it with pip install '.[train]'") from error

    trainer = Trainer(method_for(record.config, splits), splits.validation, path.with_suffix(CHECKPOINT_SUFFIX))
    held_out = trainer.validation + [ValidationSet(data, trainer.data.framing) for data in splits.test]
    write_json(path, record)
    with progress_bar() as progress:
        network = trainer.run(progress, f"{path.stem}, epoch").to(trainer.device)
    accuracy = {each.data.name: each.measure(network, splits.classes) for each in held_out}
    record.outcome = Outcome(sum(parameter.numel() for parameter in network.parameters()), accuracy)
    write_json(path, record)
    trainer.checkpoint.unlink()


if __name__ == "__main__":
    run_command(main)
