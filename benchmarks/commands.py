"""python -m benchmarks.commands"""

import json
import statistics
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice, pairwise
from pathlib import Path

from rich.progress import Progress

from benchmarks.markdown import print_heading, print_row
from benchmarks.processes import command_cost
from models.command_line import run_command

COMMANDS = (
    *("demo", "export.build", "realtime.bench", "realtime.devices", "realtime.report", "realtime.run"),
    *("trainer.ablate", "trainer.evaluate", "trainer.froc", "trainer.prepare", "trainer.robustness", "trainer.slim"),
    *("trainer.train", "trainer.video.evaluate", "trainer.video.sweeps", "trainer.video.tune"),
)
RUNS = 5
STEPS = 20


def main(*, data: Path, model: str = "ultrasound", pictures: tuple[int, ...] = (100, 1000, 10_000)) -> None:
    """Time every command's --help, trainer.evaluate, and a training step. For Linux.

    Args:
        data: A folder with train.json and val.json.
        model: The shipped model to evaluate, and whose recipe to train by.
        pictures: The sizes to repeat val.json to. Each copy is a patient of its own.
    """
    print_heading("`--help`", "Seconds")
    for command in COMMANDS:
        wall_s = statistics.median(command_cost(command, "--help").wall_s for _ in range(RUNS))
        print_row(f"`{command}`", f"{wall_s:.2f}")
    print_heading("Pictures evaluated", "Seconds", "ms a picture", "Peak MB")
    for count in pictures:
        with tempfile.TemporaryDirectory() as folder:
            _write_repeated(data.resolve() / "val.json", count, labels := Path(folder, "val.json"))
            cost = command_cost("trainer.evaluate", f"--model={model}", f"--data={labels}", f"--out={folder}/out")
        print_row(f"{count:,}", f"{cost.wall_s:.1f}", f"{1000 * cost.wall_s / count:.1f}", f"{cost.peak_mb:.0f}")
    print_heading("Recipe", "Batch", "Seconds a step")
    print_row(f"`{model}`", *_training_step(model, data))


def _write_repeated(source: Path, count: int, path: Path) -> None:
    coco = json.loads(source.read_bytes())
    images, annotations = [], []
    for number, image in enumerate(islice(cycle(coco["images"]), count)):
        images.append(image | {"id": number, "group": number, "file_name": str(source.parent / image["file_name"])})
        annotations += [box | {"image_id": number} for box in coco["annotations"] if box["image_id"] == image["id"]]
    path.write_text(json.dumps(coco | {"images": images, "annotations": annotations}))


def _training_step(recipe: str, data: Path) -> tuple[int, str]:
    """The batch size, and the median time between steps, which includes making the batch."""
    from trainer.config import load_config  # late, since the commands' peak memory starts from this process's
    from trainer.loop import Trainer
    from trainer.methods import method_for
    from trainer.splits import read_splits

    class Stopwatch(Progress):
        def update(self, *_: object, **__: object) -> None:
            ends_s.append(time.perf_counter())
            if len(ends_s) > STEPS:
                raise StopIteration

    ends_s: list[float] = []
    method = method_for(load_config(recipe), read_splits([data]))
    with tempfile.TemporaryDirectory() as folder, suppress(StopIteration):
        Trainer(method, [], Path(folder, "checkpoint.pt")).run(Stopwatch(disable=True))
    return method.data.recipe.batch_size, f"{statistics.median(end - start for start, end in pairwise(ends_s)):.2f}"


if __name__ == "__main__":
    run_command(main)
