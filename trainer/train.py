"""python -m trainer.train"""

from pathlib import Path
from typing import cast

import msgspec

from models.bundle import CARD
from models.command_line import progress_bar, run_command
from models.documents import read_document, write_json
from models.errors import UserError
from trainer.config import MsDetRecipe, PriorDetrRecipe, load_config
from trainer.splits import read_splits


class _Run[R](msgspec.Struct):
    config: R
    data_fingerprint: str


def main(*, config: str, data: list[Path], out: Path) -> None:
    """Train a detector and write it as a bundle. Run the same command again to resume.

    Args:
        config: A recipe's name (ultrasound, ultrasound-paper, lung-ct, lung-ct-paper), or a TOML or JSON file.
        data: Folders that hold COCO files named train.json and val.json, with their pictures.
        out: The bundle's folder. The checkpoint and the history go in its training/ folder.
    """
    recipe, splits = load_config(config), read_splits(data)
    run, work = _Run(recipe, splits.fingerprint()), out / "training"
    checkpoint, teacher_checkpoint = work / "checkpoint.pt", work / "teacher.pt"
    if checkpoint.exists() or teacher_checkpoint.exists():
        kind = _Run[MsDetRecipe] if isinstance(recipe, MsDetRecipe) else _Run[PriorDetrRecipe]
        if read_document(work / "run.json", kind, "train into a new --out") != run:
            raise UserError(f"{out} was trained with another recipe or other data; train into a new --out")
    elif (out / CARD).exists():
        raise UserError(f"{out} already holds a model; train into a new --out")

    try:  # late, so that mistakes are answered before PyTorch has loaded
        from models.prior_detr.network import PriorDetr
        from trainer.bundling import make_bundle
        from trainer.loop import Trainer
        from trainer.msdet.method import MsDetMethod
        from trainer.prior_detr.method import PriorDetrMethod
        from trainer.prior_detr.teacher import TeacherMethod
    except ModuleNotFoundError as error:
        raise UserError(f"training needs {error.name}; install it with pip install '.[train]'") from error

    method = MsDetMethod(recipe, splits) if isinstance(recipe, MsDetRecipe) else PriorDetrMethod(recipe, splits)
    trainer = Trainer(method, splits.validation, checkpoint)
    write_json(work / "run.json", run)
    with progress_bar() as progress:
        if isinstance(method, PriorDetrMethod) and method.recipe.teacher:
            teaching = Trainer(TeacherMethod(method.recipe, splits), splits.validation, teacher_checkpoint)
            method.teacher = cast(PriorDetr, teaching.run(progress, "teacher's epoch")).to(trainer.device)
        network = trainer.run(progress)
    write_json(work / "history.json", trainer.history)
    card = make_bundle(network, method, splits, out).card
    for name, accuracy in card.accuracy[card.precision].items():
        print(f"{name}: AP {accuracy.ap}, AP50 {accuracy.ap50}")
    print(f"Bundle: {out} ({card.precision}, nodules shown from a score of {card.thresholds.show})")


if __name__ == "__main__":
    run_command(main)
