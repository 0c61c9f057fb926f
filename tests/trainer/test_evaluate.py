import json
import re
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from models.errors import UserError
from tests.support import SHARED, needs_real_data, run, write_coco
from tests.trainer.made_up import CLASSES, found, labelled, labelled_set
from trainer import evaluate
from trainer.accuracy.mistakes import find_mistakes
from trainer.coco import read_coco
from trainer.metrics import measure
from trainer.prediction import predict
from trainer.thresholds import choose_thresholds


@pytest.fixture
def coco_path(tmp_path):
    return write_coco(tmp_path, "val", [0, 70, 90, 110, 215, 240])


def edited(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
    return path


def test_printed_figures_are_pycocotools_own_on_the_written_predictions(coco_path, tmp_path):
    results = tmp_path / "results.json"
    printed = run("trainer.evaluate", "--model", "ultrasound", "--data", coco_path, "--predictions", results).stdout
    truth = COCO(coco_path)
    evaluation = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    figures = dict(re.split(r"  +", line)[:2] for line in printed.splitlines()[1:])
    names = ("AP", "AP50", "AP75", "AP, small", "AP, medium", "AP, large")
    assert [float(figures[name].replace("-", "-1")) for name in names] == pytest.approx(evaluation.stats[:6], abs=6e-4)
    assert evaluation.stats[1] > 0.4
    assert min(result["score"] for result in json.loads(results.read_text())) < 0.1


def test_out_gets_the_figures_the_curves_and_the_errors(coco_path, tmp_path, detector, monkeypatch, capsys):
    def in_pairs(document):
        for place, image in enumerate(document["images"]):
            image["group"] = f"patient {place // 2}"

    images = read_coco(edited(coco_path, in_pairs)).images
    detections = [found([400, 200, 450, 250], [0.99]), found([], [])] + [found(i.boxes, [0.99]) for i in images[2:]]
    monkeypatch.setattr("realtime.detector.load_detector", lambda *_: detector)
    monkeypatch.setattr("trainer.prediction.predict", lambda *_: detections)
    evaluate.main(model="ultrasound", data=coco_path, out=(out := tmp_path / "new" / "out"))

    saved = json.loads((out / "figures.json").read_text())
    assert (saved["images"], saved["groups"], saved["figures"]["F1"]["value"]) == (6, 3, 0.8)
    assert saved["figures"]["recall"] == {"value": 0.8, "low": 0, "high": 1}
    assert re.search(r"recall at [\d.]+ +0.800  0.000-1.000  4 of 5 lesions found", capsys.readouterr().out)
    errors = [(error["kind"], error["image_id"]) for error in json.loads((out / "errors.json").read_text())]
    assert errors == [("miss", 70), ("false positive", 0), ("wrong class", 215), ("wrong class", 240)]
    texts = list(ElementTree.parse(out / "precision-recall.svg").getroot().itertext())
    assert f"benign: AP {saved['figures']['AP50, benign']['value']:.3f}" in texts
    colours = {colour for _, colour in Image.open(out / "errors.png").getcolors(2**24)}
    assert {(0x56, 0xB4, 0xE9), (0xFF, 0xB0, 0)} < colours
    with pytest.raises(UserError, match="is a file"):
        evaluate.main(model="ultrasound", data=coco_path, out=coco_path)


def test_each_mistake_has_one_kind_and_the_worst_come_first():
    lesion, half_off, far = [0, 0, 40, 40], [20, 0, 60, 40], [200, 200, 240, 240]
    cases = [
        (found(lesion, [0.3]), [("miss", "best score 0.30")]),
        (found(far, [0.6]), [("miss", "no box fits, at any score"), ("false positive", "score 0.60")]),
        (found([lesion, half_off], [0.9, 0.8]), [("false positive", "score 0.80")]),
        (found(half_off, [0.7]), [("poor box", "IoU 0.33, score 0.70")]),
        (found(lesion, [0.7], benign=0.2), [("wrong class", "benign as malignant 0.80")]),
        (found([lesion, far], [0.7, 0.4]), []),
    ]
    data = labelled_set([labelled(number, lesion, ["benign"]) for number in range(len(cases))])
    mistakes = find_mistakes(data, [detections for detections, _ in cases], CLASSES, 0.5)
    for number, (_, expected) in enumerate(cases):
        assert [(m.kind, m.remark) for m in mistakes if m.image.id == number] == expected
    assert [mistake.image.id for mistake in mistakes] == [1, 0, 2, 1, 3, 4]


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


def test_an_accent_is_the_same_however_it_is_encoded(coco_path, detector):
    def rename(document):
        for category in document["categories"]:
            category["name"] = "Be\u0301nin"

    assert read_coco(edited(coco_path, rename)).labelled_names == ["b\xe9nin"]
    assert replace(detector.bundle.card, classes=["be\u0301nin"]).classes == ["b\xe9nin"]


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
