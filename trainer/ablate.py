"""python -m trainer.ablate"""

import os
from pathlib import Path

from models.command_line import run_command
from models.errors import UserError
from trainer.ablation.variants import variants
from trainer.config import load_config

TABLE = "ablation.md"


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

    from trainer.ablation.runs import run_variants  # here, since --help and the answers above need none of them
    from trainer.ablation.table import markdown_tables
    from trainer.splits import read_splits

    outcomes = run_variants(recipes, only or list(recipes), read_splits(data), out)
    tables = markdown_tables(outcomes)
    (out / TABLE).write_text(tables, "utf-8")
    print(tables)
    print(f"Saved as {out / TABLE}: {len(outcomes)} of {len(recipes)} variants")


if __name__ == "__main__":
    run_command(main)
