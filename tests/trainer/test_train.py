import shutil

import pytest
import torch
from msgspec.structs import replace
from rich.progress import Progress
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from models.bundle import PARITY, WEIGHTS, Bundle, open_bundle, seal_bundle
from models.card import ModelCard, Thresholds, TrainingData
from models.documents import write_json
from models.errors import UserError
from models.weights import load_network, save_weights
from tests.support import TINY, frame_lines, run, write_coco
from tests.trainer.interruption import interrupted_after
from trainer import job, slim, train
from trainer.config import AugmentationConfig, LossConfig, PriorDetrRecipe, load_config
from trainer.curves import Curves
from trainer.loop import Trainer
from trainer.methods import method_for
from trainer.splits import read_splits
from trainer.validation import ValidationSet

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


@pytest.fixture(scope="module")
def parent(folders, tmp_path_factory):
    """Trained from nothing. Exporting is slow and fine-tuning reads no graph, so those files are empty."""
    folder, splits = tmp_path_factory.mktemp("parent"), read_splits(folders)
    trainer = Trainer(method_for(RECIPE, splits), splits.validation, tmp_path_factory.mktemp("run") / "checkpoint.pt")
    save_weights(trainer.run(Progress(disable=True)), folder / WEIGHTS)
    for name in (PARITY, "float32.onnx"):
        (folder / name).touch()
    card = ModelCard(
        architecture=TINY,
        classes=splits.classes,
        thresholds=Thresholds(0.999, 0.999),
        training_data=[TrainingData("earlier/train", 19, 17, "An earlier set.", ["0123456789ab"])],
        limits=["An earlier limit."],
        accuracy={"float32": trainer.history[-1].validation},
    )
    return seal_bundle(folder, card)


def test_a_network_learns_from_nothing(parent):
    assert parent.card.classes == ["benign", "malignant"]
    assert [accuracy.ap50_any_class > 0.8 for accuracy in parent.card.accuracy["float32"].values()] == [True, True]


def test_fine_tuning_makes_a_bundle_that_runs_with_no_further_flags(folders, parent, tmp_path):
    data, out = [shutil.copytree(folder, tmp_path / folder.name) for folder in folders], tmp_path / "model"
    for labels in tmp_path.glob("*/*.json"):
        labels.write_text(labels.read_text().replace("malignant", "Adenoma"))
    result = run("trainer.train", "--from", parent.folder, "--data", *data, "--out", out, "--epochs", 3)
    assert result.returncode == 0, result.stderr
    assert "adenoma (new), benign" in result.stdout
    card = open_bundle(out).card
    assert (card.architecture, card.classes) == (TINY, ["adenoma", "benign"])
    assert [accuracy.ap50_any_class > 0.8 for accuracy in card.accuracy[card.precision].values()] == [True, True]
    assert card.training_data[0] == parent.card.training_data[0]
    assert [each.name for each in card.training_data[1:]] == ["first/train", "second/train"]
    assert card.limits[0] == "An earlier limit."
    assert f"fine-tuned from {parent.name}" in card.limits[-1]
    assert [step for step, _ in curve(out / "training/curves", "first/val/ap")] == [0, 3, 6, 9]
    run("realtime.run", "--source", data[0] / "70.png", "--model", out, "--out", tmp_path / "run", check=True)
    assert frame_lines(tmp_path / "run")[0]["nodules"]

    same = {"from_": str(parent.folder), "data": data, "out": out, "epochs": 3}
    for change, words in (
        ({"data": folders}, "other data"),
        ({"epochs": 4}, "another recipe"),
        ({"from_": str(out)}, "another --from"),
        ({"out": parent.folder}, "already holds a model"),
    ):
        with pytest.raises(UserError, match=words):
            train.main(**same | change)


def test_fine_tuning_that_only_harms_keeps_the_parent(folders, parent, tmp_path):
    recipe = replace(RECIPE, epochs=1, learning_rate=0.1, backbone_learning_rate=0.1, ema_decay=0.0)
    splits = read_splits(folders)
    for _ in ("trained", "resumed"):
        trainer = Trainer(method_for(recipe, splits, parent), splits.validation, tmp_path / "checkpoint.pt")
        network = trainer.run(Progress(disable=True))
        assert trainer.kept_the_parent
        torch.testing.assert_close(network.state_dict(), load_network(parent).state_dict(), atol=0, rtol=0)


def test_slimming_gives_a_narrower_model_that_finds_the_same(folders, parent, tmp_path, monkeypatch):
    def unexported(network, method, splits, folder):  # the test above has the slow export
        sets = [ValidationSet(data, method.data.framing) for data in splits.validation]
        accuracy = {each.data.name: each.measure(network, splits.classes) for each in sets}
        made.append(replace(parent.card, architecture=network.config, accuracy={"float32": accuracy}))
        return Bundle(folder, made[0])

    made = []
    monkeypatch.setattr("trainer.bundling.make_bundle", unexported)
    monkeypatch.setattr(slim, "PRUNING_PICTURES", 48)
    slim.main(model=str(parent.folder), data=folders, widths=[32, 64, 64, 64], out=tmp_path)
    assert made[0].architecture == replace(TINY, block_widths=(32, 64, 64, 64))
    assert [accuracy.ap50_any_class > 0.8 for accuracy in made[0].accuracy["float32"].values()] == [True, True]


def curve(folder, tag):
    return [(event.step, event.value) for event in EventAccumulator(str(folder)).Reload().Scalars(tag)]


def test_a_resumed_run_equals_an_uninterrupted_one_and_so_do_its_curves(folders, tmp_path):
    recipe, splits = replace(RECIPE, epochs=3, validate_every=1), read_splits(folders)

    def trained(name, steps=10**9):
        trainer = Trainer(method_for(recipe, splits), splits.validation, tmp_path / f"{name}.pt")
        with Curves(tmp_path / name, trainer.steps_done) as curves:
            trainer.run(interrupted_after(steps), curves=curves)
        return torch.load(trainer.checkpoint)

    with pytest.raises(KeyboardInterrupt):
        trained("resumed", steps=6)  # in the middle of an epoch
    resumed, straight = trained("resumed"), trained("straight")
    assert (resumed["history"], resumed["best_ap"]) == (straight["history"], straight["best_ap"])
    for part in ("network", "average", "best_weights"):
        torch.testing.assert_close(resumed[part], straight[part], atol=0, rtol=0)
    for tag, points in (("training/loss", 12), ("training/learning_rate", 12), ("second/val/ap50", 3)):
        assert curve(tmp_path / "resumed", tag) == curve(tmp_path / "straight", tag)
        assert len(curve(tmp_path / "resumed", tag)) == points


def test_a_stored_run_from_before_fine_tuning_is_still_the_same_run(tmp_path):
    write_json(tmp_path / "training/run.json", {"config": RECIPE, "data_fingerprint": "abc"})
    (tmp_path / "training/checkpoint.pt").touch()
    assert load_config(str(tmp_path / "training/run.json")) == RECIPE
    job._check_folder(tmp_path, job._Run(RECIPE, "abc"))


def test_a_worker_makes_the_batches_that_the_trainer_would_make(folders):
    splits = read_splits(folders)
    data = method_for(replace(RECIPE, epochs=2), splits).data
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
