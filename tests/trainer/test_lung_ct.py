"""From a LUNA16-shaped download to a trained MSDet."""

import dataclasses
import json

import cv2
import msgspec
import numpy as np
import pytest
import torch

from models.boxes import box_centres, box_sizes
from models.bundle import open_bundle
from models.ct_processing import to_window
from models.errors import UserError
from models.msdet.config import MsDetConfig
from models.processing import Detections
from tests.ct.chest import NODULES, chest
from tests.ct.files import flipped, write_volume
from tests.support import assert_one_line_error, run
from trainer.coco import read_coco
from trainer.config import MsDetRecipe, SliceAugmentationConfig, SliceLossConfig, load_config
from trainer.methods import method_for
from trainer.metrics import measure
from trainer.msdet import augment
from trainer.msdet.loss import assign, objectness
from trainer.msdet.mining import with_mistakes
from trainer.sample import IGNORED
from trainer.splits import read_splits

HEADER = "seriesuid,coordX,coordY,coordZ,diameter_mm\n"
UIDS = ("1.2.3.4.1", "1.2.3.4.3")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The phantom's last nodule is an excluded finding."""
    root = tmp_path_factory.mktemp("luna16")
    for uid, axes in zip(UIDS, [(), (1, 2)], strict=True):
        write_volume(flipped(chest(), axes), root / "download" / "subset0" / f"{uid}.mhd")
    write_volume(chest(), root / "download" / "seg-lungs-LUNA16" / f"{UIDS[0]}.mhd")
    for name, nodules in (("annotations", NODULES[:3]), ("annotations_excluded", NODULES[3:])):
        lines = [f"{uid},{x},{y},{z},{diameter}\n" for uid in UIDS for (x, y, z), diameter, _ in nodules]
        (root / "download" / f"{name}.csv").write_text(HEADER + "".join(lines))
    shares = ("--val-share", 0.5, "--test-share", 0)
    run("trainer.prepare", "luna16", root / "download", "--out", root / "luna16", *shares, check=True)
    return root / "luna16"


def test_prepare_splits_by_patient_and_puts_boxes_on_nodules(prepared):
    splits = [read_coco(prepared / f"{split}.json") for split in ("train", "val")]
    assert sorted(*zip(*({image.group for image in data.images} for data in splits), strict=True)) == list(UIDS)
    for data in splits:
        assert any(not image.names for image in data.images)
        assert any((box_sizes(image.boxes[image.ignored]).round() == 40).any() for image in data.images)
        taught = [(image.read(), box) for image in data.images for box in image.boxes[~image.ignored]]
        assert {round(float(box[2] - box[0])) for _, box in taught} == {9, 16, 18}
        for picture, box in taught:
            x, y = box_centres(box).astype(int)
            assert picture[y - 1 : y + 2, x - 1 : x + 2].min() > 60


def test_mining_marks_what_a_model_finds_that_the_table_lacks(prepared, tmp_path):
    (x, y, z), diameter, _ = NODULES[0]
    (tmp_path / "one.csv").write_text(f"{HEADER}{UIDS[0]},{x},{y},{z},{diameter}\n")
    scan, flags = prepared.parent / "download" / "subset0" / f"{UIDS[0]}.mhd", ("--val-share", 0, "--test-share", 0)
    tables = ("--annotations", tmp_path / "one.csv", "--mine", "lung-ct")
    run("trainer.prepare", "luna16", scan, "--out", tmp_path / "out", *flags, *tables, check=True)
    images = read_coco(tmp_path / "out" / "train.json").images
    assert sum(len(image.hard_negatives) for image in images) > 10
    for image in images:
        assert (np.linalg.norm(image.hard_negatives[:, None] - box_centres(image.boxes), axis=-1) > 5).all()


def test_a_models_mistakes_are_seen_more_often(prepared):
    image = read_coco(prepared / "train.json").images[0]
    image = dataclasses.replace(image, boxes=np.float32([[10, 10, 20, 20]]), ignored=np.array([False]))
    boxes = np.float32([[49, 29, 51, 31], [11, 11, 19, 19], [79, 79, 81, 81]])
    right, weak = (Detections(boxes, np.float32([0.9, score, 0.1]), np.ones((3, 1))) for score in (0.8, 0.5))
    assert [each.hard_negatives.tolist() for each in with_mistakes([image], [right])] == [[[50, 30]]]
    assert [each.hard_negatives.tolist() for each in with_mistakes([image], [weak])] == [[[50, 30]]] * 2


def test_box_offsets_move_only_a_named_folders_training_boxes(prepared):
    splits = read_splits([prepared])
    moved = method_for(MsDetRecipe(box_offsets={"luna16": 0.5}), splits).data.images
    for image, original in zip(moved, splits.training_images, strict=True):
        np.testing.assert_allclose(image.boxes, original.boxes + 0.5)
    with pytest.raises(UserError, match="luna61"):
        method_for(MsDetRecipe(box_offsets={"luna61": 0.5}), splits)


@pytest.mark.parametrize(("score", "goal"), [("focal", 0.8), ("varifocal", 0.7)])
def test_a_nodules_score_settles_on_its_boxs_fit_and_the_background_falls(score, goal):
    logits = torch.tensor([[goal, 0.3]]).logit().requires_grad_()
    objectness(logits, (torch.tensor([0]),) * 2, torch.tensor([0.6]), SliceLossConfig(score)).sum().backward()
    assert logits.grad[0, 0] == pytest.approx(0, abs=1e-6)
    assert logits.grad[0, 1] > 0.01


def test_training_makes_a_bundle_that_knows_its_patients(prepared, tmp_path):
    recipe = MsDetRecipe(
        model=MsDetConfig(288, (8, 16, 16, 16, 16), (1, 1, 1, 1), "relu", pcam=False, candidates=32),
        augmentation=SliceAugmentationConfig(mosaic_size=96, reframe=0, tone=0, simulated_nodule=0.1),
        optimizer="adamw",
        epochs=120,
        batch_size=6,
        learning_rate=0.01,
        ema_decay=0.9,
        validate_every=5,  # so short a run is erratic, and the best epoch is kept
    )
    (tmp_path / "recipe.json").write_bytes(msgspec.json.encode(recipe))
    result = run("trainer.train", "--config", tmp_path / "recipe.json", "--data", prepared, "--out", tmp_path / "model")
    assert result.returncode == 0, result.stderr
    card = open_bundle(tmp_path / "model").card
    assert card.accuracy["float32"]["luna16/val"].ap50 > 0.3
    assert any("Simulated nodules" in limit for limit in card.limits)
    assert not any(uid in (tmp_path / "model" / "card.json").read_text() for uid in UIDS)

    evaluate = ("trainer.evaluate", "--model", tmp_path / "model", "--data")
    assert_one_line_error(run(*evaluate, prepared / "train.json"), "trained on every patient")
    mixed = json.loads((prepared / "val.json").read_text())
    mixed["images"][0]["seriesuid"] = read_coco(prepared / "train.json").images[0].seriesuid
    (prepared / "mixed.json").write_text(json.dumps(mixed))
    assert (
        "left out 1 images of patients that the model was trained on" in run(*evaluate, prepared / "mixed.json").stderr
    )


def test_the_shipped_recipes_describe_the_shipped_model_and_the_papers():
    assert load_config("lung-ct").model == open_bundle("lung-ct").card.architecture
    assert load_config("lung-ct-paper") == MsDetRecipe()


def test_the_hit_rate_allows_half_a_false_positive_a_slice(prepared):
    data = read_coco(prepared / "val.json")
    image = dataclasses.replace(data.images[0], boxes=np.float32([[10, 10, 20, 20]]), ignored=np.array([False]))

    def found(*xs_and_scores):
        xs, scores = np.float32(xs_and_scores).T
        return Detections(np.float32([[x - 1, 14, x + 1, 16] for x in xs]), scores, np.ones((len(xs), 1)))

    # Four slices allow two false positives, so the third, at 0.5, ends the count. A second hit is not false.
    slices = [found((15, 0.9), (16, 0.8)), found((21, 0.7), (19, 0.6)), found((40, 0.6), (15, 0.4)), found((40, 0.5))]
    data = dataclasses.replace(data, images=[dataclasses.replace(image, names=["nodule"])] * 4)
    assert measure(data, slices, ["nodule"], 0.5, is_ct=True).hit_rate == 0.5


@pytest.mark.parametrize("seed", range(8))
def test_boxes_follow_their_nodule_to_a_fraction_of_a_pixel(seed):
    rng, picture = np.random.default_rng(seed), np.zeros((80, 120), np.uint8)
    cv2.circle(picture, (70, 30), 4, 200, -1)
    whole = augment.Patch(picture, picture, np.float32([[66, 26, 75, 35]]), np.array([0]))
    patch = augment.cut(whole, np.float32([70.5, 30.5]), (90, 70), rng.uniform(0, 7), rng.uniform(0.8, 2), rng)
    moments = cv2.moments(patch.picture)
    np.testing.assert_allclose(
        box_centres(patch.boxes)[0], np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5, atol=0.15
    )


def test_simulated_nodules_lie_in_their_boxes_and_include_masses_and_ground_glass():
    picture, rng = to_window(chest().hu[80, 60:180, 40:160]), np.random.default_rng(0)
    empty = augment.Patch(picture, np.full_like(picture, 255), np.empty((0, 4), np.float32), np.empty(0, np.int64))
    sides, gains = [], []
    for patch in (augment.add_nodule(empty, 0, rng) for _ in range(60)):
        for x0, y0, x1, y1 in patch.boxes.astype(int):
            sides.append(x1 - x0)
            gains.append(np.median(patch.picture[y0:y1, x0:x1].astype(int) - picture[y0:y1, x0:x1]))
    assert min(sides) < 10 < 45 < max(sides)
    assert 10 < min(gains) < 50 < 130 < max(gains)


def test_a_nodule_gets_three_cells_of_its_size_and_an_ignored_region_gets_no_loss():
    cells = torch.cartesian_prod(torch.arange(2.0, 32, 4), torch.arange(2.0, 32, 4))
    priors = torch.cat([torch.column_stack([cells, torch.tensor([[s, s, 4.0]]).expand(64, 3)]) for s in (6, 30)])
    truth = torch.tensor([[[11, 9, 5, 5], [26, 26, 3, 3.0]]])
    owners, counted = assign(priors, truth, torch.tensor([[0, IGNORED]]))
    assert priors[owners[0] == 0, :3].tolist() == [[10, 6, 6], [10, 10, 6], [14, 10, 6]]
    assert not (owners == 1).any()
    assert priors[~counted[0], :2].tolist() == [[26, 26]] * 2
