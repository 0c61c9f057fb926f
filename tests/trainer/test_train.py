import msgspec
import pytest
import torch
from rich.progress import Progress

from models.bundle import open_bundle
from models.errors import UserError
from tests.support import TINY, assert_one_line_error, frame_lines, run, write_coco
from trainer.config import AugmentationConfig, LossConfig, PriorDetrRecipe, load_config
from trainer.loop import Trainer
from trainer.prior_detr.method import PriorDetrMethod
from trainer.splits import read_splits

RECIPE = PriorDetrRecipe(
    model=TINY,
    loss=LossConfig(score="iou-aware", queries_per_box=2, proposals_per_box=3),
    augmentation=AugmentationConfig(reframe=0.3, tone=0.3, side_by_side=0.1, calipers=0.2),
    pretrained=False,
    epochs=40,
    batch_size=6,
    learning_rate=2e-3,
    backbone_learning_rate=2e-3,
    gradient_clip=1.0,
    ema_decay=0.8,
    validate_every=20,
)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_coco(root / "first", "train", [0, 2, *range(50, 125, 9)])
    write_coco(root / "first", "val", [1, 70, 100])
    write_coco(root / "second", "train", range(190, 260, 9))
    write_coco(root / "second", "val", [200, 230])
    return [root / "first", root / "second"]


def test_training_makes_a_bundle_that_runs_with_no_further_flags(folders, tmp_path):
    recipe, out = tmp_path / "recipe.json", tmp_path / "model"
    recipe.write_bytes(msgspec.json.encode(RECIPE))
    result = run("trainer.train", "--config", recipe, "--data", *folders, "--out", out)
    assert result.returncode == 0, result.stderr
    card = open_bundle(out).card
    assert card.classes == ["benign", "malignant"]
    assert [accuracy.ap50_any_class > 0.8 for accuracy in card.accuracy[card.precision].values()] == [True, True]
    run("realtime.run", "--source", folders[0] / "70.png", "--model", out, "--out", tmp_path / "run", check=True)
    assert frame_lines(tmp_path / "run")[0]["nodules"]

    assert_one_line_error(run("trainer.train", "--config", recipe, "--data", folders[0], "--out", out), "other data")


def test_a_resumed_run_equals_an_uninterrupted_one(folders, tmp_path):
    config, splits = msgspec.structs.replace(RECIPE, epochs=3, validate_every=1), read_splits(folders)

    def train(name, steps=10**9):
        trainer = Trainer(PriorDetrMethod(config, splits), splits.validation, tmp_path / name)
        with Progress(disable=True) as progress:
            budget = iter(range(steps))
            progress.update = lambda *_, **__: next(budget)  # runs dry in the middle of an epoch
            trainer.run(progress)
        return torch.load(tmp_path / name)

    with pytest.raises(StopIteration):
        train("resumed", steps=5)
    resumed, straight = train("resumed"), train("straight")
    assert (resumed["history"], resumed["best_ap"]) == (straight["history"], straight["best_ap"])
    for part in ("network", "average", "best_weights"):
        torch.testing.assert_close(resumed[part], straight[part], atol=0, rtol=0)


def test_a_worker_makes_the_batches_that_the_trainer_would_make(folders):
    splits = read_splits(folders)
    data = PriorDetrMethod(msgspec.structs.replace(RECIPE, epochs=2), splits).data
    torch.testing.assert_close(list(data.batches(1, 1)), list(data.batches(0, 0))[data.steps_per_epoch :])


def test_a_picture_in_two_splits_is_refused(tmp_path):
    write_coco(tmp_path, "train", [60, 70, 80])
    write_coco(tmp_path, "val", [70])
    with pytest.raises(UserError, match=r"70\.png is in both"):
        read_splits([tmp_path])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("epoch = 3", "unknown field `epoch`"),
        ("[model]\nfusion = 'serial'", "model.fusion"),
        ("[model]\ninput_size = 100", "multiple of 32"),
        ("frozen_stages = 1", "frozen stage"),
        ("epochs = ", "not valid"),
    ],
)
def test_a_faulty_recipe_is_refused_with_the_cause(tmp_path, text, words):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(UserError, match=words):
        load_config(str(tmp_path / "recipe.toml"))
