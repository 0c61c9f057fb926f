"""python -m trainer.train"""

from pathlib import Path

from models.command_line import run_command
from models.errors import UserError


def main(
    *,
    data: list[Path],
    out: Path,
    from_: str | None = None,
    config: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
) -> None:
    """Fine-tune a model or train a new one, and write it as a bundle. Run the same command again to resume.

    Args:
        data: Folders that hold COCO files named train.json and val.json, with their pictures.
        out: The bundle's folder. The checkpoint and TensorBoard's curves go in its training/ folder.
        from_: The model to fine-tune: ultrasound, lung-ct, or a bundle's folder.
        config: A recipe's name (ultrasound, ultrasound-paper, lung-ct, lung-ct-paper), or a TOML or JSON file.
            With --from it is optional, and holds only the keys to change.
        epochs: By default the recipe's; with --from, as many as suit the number of pictures.
        batch_size: Pictures a step, over all processes together. By default the recipe's.
    """
    flags = {key: value for key, value in {"epochs": epochs, "batch_size": batch_size}.items() if value is not None}
    if min(flags.values(), default=1) < 1:
        raise UserError("--epochs and --batch-size must be 1 or more")
    from trainer.job import train_bundle  # late, so that --help is quick

    train_bundle(data, out, from_, config, flags)


if __name__ == "__main__":
    run_command(main)
