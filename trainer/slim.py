"""python -m trainer.slim"""

from pathlib import Path
from typing import cast

from models.command_line import run_command, showing_progress
from models.errors import UserError, importing_extra

PRUNING_PICTURES = 256


def main(*, model: str, data: list[Path], widths: list[int], out: Path) -> None:
    """Make an ultrasound model faster by pruning its backbone, with no training, and write it as a bundle.

    Args:
        model: A shipped model's name, or a bundle's folder.
        data: Folders that hold COCO files named train.json and val.json, as for trainer.train.
        widths: For each of the backbone's four stages, the channels to keep inside its blocks.
        out: The new bundle's folder.
    """
    from models.bundle import CARD, open_bundle  # here, since --help needs none of them
    from models.prior_detr.config import PriorDetrConfig
    from trainer.config import PriorDetrRecipe
    from trainer.fine_tuning import fine_tuning_recipe
    from trainer.job import print_result
    from trainer.splits import read_splits

    parent = open_bundle(model)
    if not isinstance(parent.card.architecture, PriorDetrConfig):
        raise UserError(f"{parent.name} is a CT model; only an ultrasound model can be slimmed")
    if (out / CARD).exists():
        raise UserError(f"{out} already holds a model; give a new --out")
    splits = read_splits(data, parent.card)
    with importing_extra("train", "slimming"):
        from trainer.bundling import make_bundle
        from trainer.dataset import collate
        from trainer.prior_detr.method import PriorDetrMethod
        from trainer.prior_detr.pruning import pruned

    recipe = fine_tuning_recipe(parent.card.architecture, len(splits.training_images), None, {})
    method = PriorDetrMethod(cast(PriorDetrRecipe, recipe), splits, parent)
    with showing_progress("pruning"):
        pictures, _ = collate(method.data.some_samples(PRUNING_PICTURES))
        network = pruned(method.new_network(False), widths, pictures)
    print("Exporting, quantising and choosing thresholds", flush=True)
    out.mkdir(parents=True, exist_ok=True)
    print_result(make_bundle(network, method, splits, out).card, out)


if __name__ == "__main__":
    run_command(main)
