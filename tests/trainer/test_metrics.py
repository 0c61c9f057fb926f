import dataclasses

import msgspec
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from models.card import Accuracy
from tests.trainer.made_up import CLASSES, found, labelled, labelled_set, random_case
from trainer.accuracy.bootstrap import Estimate, bootstrap, share
from trainer.accuracy.matching import box_xywh
from trainer.metrics import Scoring, coco_results, measure, named_figures


def pycocotools_figures(data, detections):
    truth = COCO()
    annotations = [
        {"image_id": i.id, "category_id": data.category_ids[name], "bbox": box, "area": box[2] * box[3], "iscrowd": c}
        for i in data.images
        for box, name, c in zip(box_xywh(i.boxes).tolist(), i.names, i.ignored.tolist(), strict=True)
    ]
    truth.dataset = {
        "images": [{"id": image.id} for image in data.images],
        "categories": [{"id": id_} for id_ in data.category_ids.values()],
        "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(coco_results(data, detections, CLASSES)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    names = ["AP", "AP50", "AP75", "AP, small", "AP, medium", "AP, large", "AP50, malignant", "AP50, benign"]
    return dict(zip(names, [*evaluation.stats[:6], *evaluation.eval["precision"][0, :, :, 0, -1].mean(0)], strict=True))


@pytest.mark.parametrize(("seed", "strays"), [(0, 4), (1, 4), (2, 0), (3, 150)])
def test_average_precision_is_pycocotools(seed, strays):
    data, detections = random_case(seed, 20, strays)
    expected, figures = pycocotools_figures(data, detections), named_figures(measure(data, detections, CLASSES, 0.5))
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=5.1e-5)


def test_reweighting_images_equals_repeating_them():
    data, detections = random_case(4, score_steps=10**6)
    drawn = np.random.default_rng(0).integers(40, size=40)
    repeated = labelled_set([dataclasses.replace(data.images[i], id=number) for number, i in enumerate(drawn)])
    expected = measure(repeated, [detections[i] for i in drawn], CLASSES, 0.5, is_ct=True)
    assert Scoring(data, detections, CLASSES, 0.5, is_ct=True).accuracy(np.bincount(drawn, minlength=40)) == expected


def test_figures_at_the_threshold_in_a_case_that_can_be_worked_out():
    lesion, region, elsewhere = [0, 0, 50, 50], [100, 100, 300, 300], [60, 0, 90, 30]
    images = [labelled(0, [lesion, region], ["benign"] * 2, [False, True]), labelled(1, lesion, ["malignant"])]
    data = labelled_set([*images, labelled(2, [], []), labelled(3, [], [])])
    first = found([lesion, lesion, [110, 110, 130, 130]], [0.9, 0.8, 0.7])  # a hit, a second one, and an excused box
    detections = [first, found(lesion, [0.4]), found(elsewhere, [0.5]), found([], [])]
    accuracy = measure(data, detections, CLASSES, 0.5)
    assert (accuracy.precision, accuracy.recall, accuracy.f1, accuracy.normal_images_boxed) == (0.3333, 0.5, 0.4, 0.5)
    assert (accuracy.ap_by_size["small"], accuracy.ap_by_size["large"]) == (None, None)


def test_an_interval_is_as_wide_as_the_groups_make_it_and_always_the_same():
    def mean_of(values, groups):
        return bootstrap(lambda copies: {"mean": share(copies @ values, copies.sum())}, groups)["mean"]

    values = np.repeat(np.arange(100) % 2, 4)
    by_image, by_group = mean_of(values, range(400)), mean_of(values, np.arange(400) // 4)
    assert (by_image.low, by_image.high) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.006)
    assert (by_group.low, by_group.high) == pytest.approx((0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05), abs=0.012)
    assert mean_of(values, range(400)) == by_image
    assert mean_of(values, ["one patient"] * 400) == Estimate(0.5)


def test_figures_stored_without_f1_and_sizes_still_open():
    accuracy = measure(*random_case(0), CLASSES, 0.5)
    stored = {key: value for key, value in msgspec.to_builtins(accuracy).items() if key not in ("f1", "ap_by_size")}
    assert msgspec.convert(stored, Accuracy) == msgspec.structs.replace(accuracy, f1=None, ap_by_size={})


def test_an_ignored_region_of_no_class_excuses_boxes_of_every_class():
    lesion, region = [0, 0, 50, 50], [100, 100, 300, 300]
    data = labelled_set([labelled(0, [lesion, region], ["benign", "nodule"], [False, True])])
    accuracy = measure(data, [found([region, lesion], [0.9, 0.5])], CLASSES, 0.5)
    assert accuracy.ap50_by_class["benign"] == 1
