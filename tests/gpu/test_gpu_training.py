"""Training on a GPU, fed by workers. `make gpu-check` runs these."""

import pytest
from msgspec.structs import replace
from rich.progress import Progress

from tests.kernels.support import needs_gpu
from tests.support import TINY, write_coco
from trainer.config import load_config
from trainer.loop import Trainer
from trainer.prior_detr.method import PriorDetrMethod
from trainer.splits import read_splits

pytestmark = needs_gpu


def test_an_interrupted_run_resumes_and_learns(tmp_path, monkeypatch):
    monkeypatch.setattr("trainer.loop.MAX_WORKERS", 2)
    write_coco(tmp_path, "train", range(50, 125, 9))
    write_coco(tmp_path, "val", [70, 100])
    splits = read_splits([tmp_path])
    recipe = replace(load_config("ultrasound"), model=TINY, pretrained=False, frozen_stages=0, validate_every=10)

    def train(steps):
        trainer = Trainer(PriorDetrMethod(recipe, splits), splits.validation, tmp_path / "checkpoint.pt")
        with Progress(disable=True) as progress:
            budget = iter(range(steps))
            progress.update = lambda *_, **__: next(budget)
            return trainer, trainer.run(progress)

    with pytest.raises(StopIteration):
        train(steps=15)
    trainer, network = train(steps=recipe.epochs - 10)
    assert (trainer.device.type, next(network.parameters()).device.type) == ("cuda", "cpu")
    assert trainer.history[-1].loss < 0.8 * trainer.history[0].loss
