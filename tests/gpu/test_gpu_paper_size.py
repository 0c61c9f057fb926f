"""The networks learn at the papers' real size. `make gpu-check` runs these, and `make overfit-check` on a CPU."""

import contextlib

import pytest
from msgspec.structs import replace
from rich.progress import Progress

from tests.gpu.overfitting import lung_ct_case, on_small_pictures, ultrasound_case
from tests.kernels.support import DEVICE
from trainer.loop import Trainer
from trainer.methods import method_for

GOAL_AP50 = 0.95
MOST_STEPS = 600  # an epoch is one step; a run ends as soon as it reaches the goal


class Learned(Exception):
    pass


@pytest.mark.parametrize("case", [ultrasound_case, lung_ct_case])
def test_a_paper_size_network_overfits_four_pictures(case, tmp_path, monkeypatch, request):
    if DEVICE == "cpu" and not request.config.getoption("--overfit"):
        pytest.skip("`make overfit-check` runs it")
    recipe, splits = case(tmp_path)
    assert recipe.model == type(recipe.model)()
    if DEVICE == "cpu":
        recipe = on_small_pictures(recipe)

    def ap50s():
        return [accuracy.ap50 for epoch in trainer.history for accuracy in epoch.validation.values()]

    def stop_once_learned(_):
        if max(ap50s(), default=0) >= GOAL_AP50:
            raise Learned

    monkeypatch.setattr("trainer.loop.MAX_WORKERS", 0)  # starting them takes longer than they save
    monkeypatch.setattr(Trainer, "_save", stop_once_learned)  # in place of a gigabyte of checkpoint
    method = method_for(replace(recipe, epochs=MOST_STEPS, validate_every=10), splits)
    trainer = Trainer(method, splits.validation, tmp_path / "checkpoint.pt")
    with Progress(disable=True) as progress, contextlib.suppress(Learned):
        trainer.run(progress)
    assert ap50s()[-1] >= GOAL_AP50, ap50s()
