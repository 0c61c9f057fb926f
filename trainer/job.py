"""One training job, from the checks on its folder to the finished bundle."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from models.bundle import CARD, WEIGHTS, Bundle, open_bundle
from models.card import ModelCard
from models.command_line import progress_bar
from models.documents import read_document, write_json
from models.errors import UserError, importing_extra
from trainer.config import AnyRecipe, Settings, as_recipe, load_config
from trainer.fine_tuning import fine_tuning_recipe
from trainer.splits import Splits, read_splits

if TYPE_CHECKING:
    from trainer.loop import Trainer

log = logging.getLogger(__name__)

WORK, RUN, CHECKPOINT = "training", "run.json", "checkpoint.pt"


class _Run[R](msgspec.Struct):
    config: R
    data_fingerprint: str
    parent_sha256: str | None = None  # of the weights that are fine-tuned


def train_bundle(data: list[Path], out: Path, parent_name: str | None, config: str | None, flags: Settings) -> None:
    """`flags` replace the recipe's keys."""
    parent = None if parent_name is None else open_bundle(parent_name)
    if parent:
        splits = read_splits(data, parent.card)
        recipe = fine_tuning_recipe(parent.card.architecture, len(splits.training_images), config, flags)
    elif config:
        recipe, splits = load_config(config, **flags), read_splits(data)
    else:
        raise UserError("give --from ultrasound or --from lung-ct to fine-tune a model, or --config to train a new one")
    run = _Run(recipe, splits.fingerprint(), parent.card.sha256[WEIGHTS] if parent else None)
    _check_folder(out, run)
    _train_and_bundle(run, splits, parent, out)


def _check_folder(out: Path, run: _Run[AnyRecipe]) -> None:
    """It must hold no model, or this same run."""
    work, remedy = out / WORK, "train into a new --out"
    if not (work / CHECKPOINT).exists():
        if (out / CARD).exists():
            raise UserError(f"{out} already holds a model; {remedy}")
        return
    stored = read_document(work / RUN, _Run[Settings], remedy)
    if stored.data_fingerprint != run.data_fingerprint:
        raise UserError(f"{out} was trained on other data; {remedy}")
    if stored.parent_sha256 != run.parent_sha256:
        raise UserError(f"{out} was started with another --from; give the same again, or {remedy}")
    if as_recipe(stored.config, str(work / RUN)) != run.config:
        raise UserError(f"{out} was trained with another recipe; resume that with --config {work / RUN}, or {remedy}")


def _train_and_bundle(run: _Run[AnyRecipe], splits: Splits, parent: Bundle | None, out: Path) -> None:
    with importing_extra("train", "training"):  # late, so that mistakes are answered before PyTorch has loaded
        from trainer.bundling import make_bundle
        from trainer.curves import Curves
        from trainer.loop import Trainer
        from trainer.methods import method_for
        from trainer.processes import join_processes

    work, method = out / WORK, method_for(run.config, splits, parent)
    trainer = Trainer(method, splits.validation, work / CHECKPOINT)
    if trainer.is_main:
        write_json(work / RUN, run)
        _print_plan(trainer, work)
    progress = progress_bar()
    progress.disable |= not trainer.is_main
    with progress, Curves(work / "curves", trainer.steps_done) if trainer.is_main else nullcontext() as curves:
        network = trainer.run(progress, curves=curves)
    join_processes().destroy_process_group()  # the others end here, and so wait for nothing
    if not trainer.is_main:
        return
    write_json(work / "history.json", trainer.history)
    if parent and trainer.kept_the_parent:
        log.warning("no epoch validated as well as %s, so the bundle keeps its weights", parent.name)
    print("Exporting, quantising and choosing thresholds", flush=True)
    print_result(make_bundle(network, method, splits, out).card, out)


def _print_plan(trainer: "Trainer", work: Path) -> None:
    data, parent = trainer.data, trainer.method.parent
    classes = ", ".join(name + " (new)" * bool(parent and name not in parent.card.classes) for name in data.classes)
    place = trainer.device.type + (f", in {data.processes} processes" if data.processes > 1 else "")
    print(f"{len(data.images)} pictures; classes: {classes}")
    resumed = f"; resuming after epoch {len(trainer.history)}" if trainer.history else ""
    print(f"{trainer.recipe.epochs} epochs of {data.steps_per_epoch} steps on {place}{resumed}")
    print(f"Curves: tensorboard --logdir {work / 'curves'}", flush=True)


def print_result(card: ModelCard, out: Path) -> None:
    for name, accuracy in card.accuracy[card.precision].items():
        print(f"{name}: AP {accuracy.ap}, AP50 {accuracy.ap50}")
    print(f"Bundle: {out} ({card.precision}, nodules shown from a score of {card.thresholds.show})")
