import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from models.errors import UserError
from models.processing import Detections
from tests.support import SHARED, needs_real_data, run, write_coco
from trainer.coco import read_coco
from trainer.metrics import choose_thresholds, measure
from trainer.prediction import predict

CLASSES = ["benign", "malignant"]


@pytest.fixture
def coco_path(tmp_path):
    return write_coco(tmp_path, "val", [0, 70, 90, 110, 215, 240])


def edited(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
    return path


def found(boxes, scores, benign=1.0):
    classes = np.tile([benign, 1 - benign], (len(scores), 1))
    return Detections(np.array(boxes, np.float32).reshape(-1, 4), np.array(scores, np.float32), classes)


def test_printed_figures_are_pycocotools_own_on_the_written_predictions(coco_path, tmp_path):
    results = tmp_path / "results.json"
    printed = run("trainer.evaluate", "--model", "ultrasound", "--data", coco_path, "--predictions", results).stdout
    truth = COCO(coco_path)
    evaluation = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    figures = dict(line.rsplit(None, 1) for line in printed.splitlines()[1:])
    assert [float(figures[name]) for name in ("AP", "AP50", "AP75")] == pytest.approx(evaluation.stats[:3], abs=6e-4)
    assert evaluation.stats[1] > 0.4
    assert min(result["score"] for result in json.loads(results.read_text())) < 0.1


def test_classes_match_by_name_and_nodule_means_any(coco_path):
    data = read_coco(coco_path)
    right, swapped = (
        [found(i.boxes, [0.9] * len(i.names), float(i.names == [name])) for i in data.images] for name in CLASSES
    )
    assert measure(data, right, CLASSES, 0.5).ap == 1
    assert measure(data, swapped, CLASSES, 0.5).ap < 0.7
    assert measure(data, swapped, CLASSES, 0.5).ap50_any_class == 1

    renamed = read_coco(edited(coco_path, lambda d: [c.update(name="Nodule") for c in d["categories"]]))
    assert measure(renamed, swapped, CLASSES, 0.5).ap == 1
    cyst = read_coco(edited(coco_path, lambda d: d["categories"][0].update(name="cyst")))
    with pytest.raises(UserError, match="no class 'cyst'"):
        measure(cyst, right, CLASSES, 0.5)


def test_thresholds_separate_hits_from_false_boxes(coco_path):
    data = read_coco(coco_path)
    detections = [found([*i.boxes, [0, 0, 9, 9]], [*[0.8] * len(i.names), 0.4]) for i in data.images]
    assert choose_thresholds([(data, detections)]).show == pytest.approx(0.6, abs=0.011)
    low = measure(data, detections, CLASSES, 0.3)
    assert (low.precision, low.recall, low.normal_images_boxed) == (pytest.approx(5 / 11, abs=1e-4), 1, 1)


def test_numbers_as_converters_write_them_are_read_and_ids_that_are_text_stay_text(coco_path):
    clean = read_coco(coco_path).images

    def as_converted(document):
        document["images"][0]["id"] = "70"  # not image 70
        for image in document["images"]:
            image["width"] = str(image["width"])
        for a in document["annotations"]:
            a.update(image_id=float(a["image_id"]), bbox=list(map(str, a["bbox"])), iscrowd="0")

    converted = read_coco(edited(coco_path, as_converted)).images
    assert [i.id for i in converted] == ["70", 70, 90, 110, 215, 240]
    for a, b in zip(converted, clean, strict=True):
        assert (a.size, a.boxes.tolist(), a.ignored.tolist()) == (b.size, b.boxes.tolist(), b.ignored.tolist())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d["annotations"][0].update(image_id=999), "unlisted image"),
        (lambda d: d["annotations"][0].update(bbox=[5, 5, 0, 9]), "empty box"),
        (lambda d: d["annotations"][0].update(bbox=["nan", 5, 9, 9]), "missing number"),
        (lambda d: d["annotations"][0].update(bbox=[0.1, 0.2, 0.3, 0.3]), "fractions"),
        (lambda d: d["annotations"][0].update(bbox=[2000, 5, 30, 30]), "outside"),
        (lambda d: d["images"][0].update(id=70), "used 2 times"),
        (lambda d: d["images"][0].update(width=480), "labels are for 480x600"),
        (lambda d: d["images"][0].update(file_name="gone.png"), "gone.png"),
        (lambda d: d.pop("categories"), "categories"),
    ],
)
def test_a_faulty_coco_file_is_refused_with_the_cause(coco_path, change, words):
    with pytest.raises(UserError, match=words):
        read_coco(edited(coco_path, change)).images[0].read()


@needs_real_data
@pytest.mark.parametrize("name", ["busi/test-lesions", "ddti/test"])
def test_the_shipped_model_is_as_accurate_as_its_card_says(detector, name):
    data, card = read_coco(SHARED / "data" / f"{name}.json"), detector.bundle.card
    accuracy = measure(data, predict(detector, data), card.classes, card.thresholds.show)
    assert accuracy.ap50 >= 0.65
    assert accuracy.ap == pytest.approx(card.accuracy[detector.backend.precision][name].ap, abs=0.015)
