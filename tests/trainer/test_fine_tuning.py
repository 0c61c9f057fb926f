"""How a shipped bundle is taken up. test_train.py follows a fine-tuning to its end."""

import json

import pytest
import torch
from msgspec.structs import replace

from export.quantise import on_quantisation_grid
from models.bundle import open_bundle
from models.card import TrainingData, patient_key
from models.errors import UserError
from models.weights import load_network
from tests.support import TINY, tiny, write_coco
from trainer.config import load_config
from trainer.fine_tuning import fine_tuning_recipe
from trainer.inheritance import inherited_network
from trainer.methods import method_for
from trainer.splits import read_splits


@pytest.fixture
def folder(tmp_path):
    write_coco(tmp_path, "train", [60, 80, 220])
    write_coco(tmp_path, "val", [70, 100])
    return tmp_path


@pytest.mark.parametrize(
    ("name", "classes", "kept"),
    [("ultrasound", ["malignant", "cyst", "benign"], [2, 0]), ("lung-ct", ["ground glass", "solid"], [0])],
)
@torch.no_grad()
def test_other_classes_leave_boxes_scores_and_the_odds_of_known_classes(name, classes, kept):
    parent = open_bundle(name)
    picture = torch.tensor(parent.parity_cases()[0][0])[None, None]
    scores, probabilities, boxes = inherited_network(parent, classes).eval()(picture)
    known = probabilities[..., kept] / probabilities[..., kept].sum(-1, keepdim=True)
    best = [field[0, scores[0].argmax()] for field in (scores, known, boxes)]
    expected = load_network(parent)(picture)
    torch.testing.assert_close(best, [field[0, expected[0][0].argmax()] for field in expected], atol=1e-4, rtol=0)
    assert probabilities.shape[-1] == len(classes)


def test_the_stages_that_the_parent_rounded_stay_frozen(folder):
    parent = open_bundle("ultrasound")
    method = method_for(fine_tuning_recipe(parent.card.architecture, 3, None, {}), read_splits([folder]), parent)
    network = method.new_network(False)
    method.freeze(network)
    learning = [any(p.requires_grad for p in stage.parameters()) for stage in network.backbone.stages]
    assert learning == [stage >= load_config("ultrasound").frozen_stages for stage in range(4)]
    first = network.backbone.stem[0].weight
    torch.testing.assert_close(first, on_quantisation_grid(first))


@pytest.mark.parametrize(
    ("images", "flags", "expected"),
    [(30, {}, (75, 4, 0.9667)), (8000, {}, (20, 1, 0.999)), (30, {"epochs": 1, "batch_size": 16}, (1, 1, 0))],
)
def test_the_schedule_follows_the_amount_of_data(images, flags, expected):
    recipe = fine_tuning_recipe(TINY, images, None, flags)
    assert (recipe.epochs, recipe.validate_every, recipe.ema_decay) == expected
    assert (recipe.model, recipe.pretrained) == (TINY, False)


def test_a_recipe_changes_only_its_own_keys_and_never_the_network(tmp_path):
    (tmp_path / "mine.toml").write_text("epochs = 7\n[augmentation]\ntone = 0.1")
    default, mine = (fine_tuning_recipe(TINY, 30, config, {}) for config in (None, str(tmp_path / "mine.toml")))
    assert (mine.epochs, mine.augmentation) == (7, replace(default.augmentation, tone=0.1))
    assert fine_tuning_recipe(load_config("lung-ct").model, 30, "lung-ct", {}).epochs == load_config("lung-ct").epochs
    for config in ("ultrasound", "lung-ct"):
        with pytest.raises(UserError, match="another network"):
            fine_tuning_recipe(tiny(), 30, config, {})


def test_patients_that_the_parent_was_trained_on_do_not_validate(folder):
    labels = json.loads((folder / "val.json").read_text())
    for image, uid in zip(labels["images"], ("1.2.3", "1.2.4"), strict=True):
        image["seriesuid"] = uid
    (folder / "val.json").write_text(json.dumps(labels))
    card = replace(open_bundle("lung-ct").card, training_data=[TrainingData("old", 1, 1, "", [patient_key("1.2.3")])])
    assert [image.seriesuid for image in read_splits([folder], card).validation[0].images] == ["1.2.4"]
