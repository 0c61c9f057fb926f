import json

import pytest

from tests.importers.datasets import BOX, OTHER_BOX, Imported, painted, write
from tests.support import SHARED, needs_real_data
from trainer.coco import read_coco
from trainer.importers import busi, ddti
from trainer.importers.folder import Folder


def test_busi_names_boxes_by_folder_and_keeps_touching_masks_apart(root):
    touching = [60, 16, 70, 32]
    files = {
        "benign/benign (1).png": 1,
        "benign/benign (1)_mask.png": painted(BOX, [0, 0, 3, 3]) > 0,
        "benign/benign (1)_mask_1.png": painted(touching, value=(255, 255, 255)),
        "benign/benign (11).png": 2,
        "malignant/malignant (1).jpg": 3,
        "malignant/malignant (1)_mask.png": painted(OTHER_BOX),
        "normal/normal (1).png": 4,
        "normal/normal (1)_mask.png": painted(),
        "normal/normal (2).png": 5,
        "normal/normal (2)_mask.png": painted(BOX),
    }
    result = Imported("busi", write(root, files), empty="skip")
    assert result.labels == {
        "benign/benign (1).png": [["benign", *BOX], ["benign", *touching]],
        "malignant/malignant (1).jpg": [["malignant", *OTHER_BOX]],
        "normal/normal (1).png": [],
    }
    assert "mask is missing" in result.skipped["benign/benign (11).png"]
    assert "called normal" in result.skipped["normal/normal (2).png"]


def test_tn3k_keeps_its_fold_and_classes_and_thresholds_its_masks(root):
    names = ["trainval-{}/0000.jpg", "trainval-{}/0001.jpg", "test-{}/0000.jpg"]
    files = {f"tn3k/{name.format('image')}": seed for seed, name in enumerate(names)}
    files |= {f"tn3k/{name.format('mask')}": painted([21, 17, 59, 31]) for name in names}
    files["tn3k/tn3k-trainval-fold0.json"] = {"train": [0], "val": [1]}
    plain = Imported("tn3k", write(root, files))
    assert [plain.splits[f"tn3k/{name.format('image')}"] for name in names] == ["train", "val", "test"]
    assert list(plain.labels.values()) == [[["nodule", 21, 17, 59, 31]]] * 3

    tables = {"tn3k/label4trainval.csv": "\ufeff0000.jpg;1\r\n0001.jpg;0\r\n", "tn3k/label4test.csv": "0000.jpg,0\n"}
    images = Imported("tn3k", write(root, tables)).images
    assert [images[f"tn3k/{name.format('image')}"].names for name in names] == [["malignant"], ["benign"], ["benign"]]


def test_ddti_takes_only_whole_freehand_outlines_and_groups_by_case(root, caplog):
    def region(kind, x0, y0, x1, y1):
        return {"points": [{"x": x0, "y": y1}, {"x": x1, "y": y0}], "annotation": {}, "regionType": kind}

    good = json.dumps([region("freehand", *BOX), region("arrow", *OTHER_BOX)])
    marks = "".join(
        f"<mark><image>{n}</image><svg>{svg}</svg></mark>" for n, svg in enumerate([good, good[:30], ""], 1)
    )
    files = (
        {"7.xml": f"<case><number>7</number>{marks}</case>"} | {f"7_{n}.jpg": n for n in range(1, 5)} | {"8_1.jpg": 8}
    )
    result = Imported("ddti", write(root, files))
    assert result.labels == {"7_1.jpg": [["nodule", *BOX]]}
    assert result.images["7_1.jpg"].group == "ddti-7"
    assert sorted(result.skipped) == ["7_2.jpg", "7_3.jpg", "7_4.jpg", "8_1.jpg"]
    assert "shipped ultrasound model was trained on DDTI" in caplog.text


@needs_real_data
@pytest.mark.parametrize(("importer", "name", "count"), [(busi, "busi", 758), (ddti, "ddti", 398)])
def test_the_published_boxes_are_reproduced(importer, name, count):
    folder = (SHARED / "data" / name).resolve()
    cases = {case.path: case for case in importer.cases(Folder(folder))}
    images = [image for split in ("train", "val", "test") for image in read_coco(folder / f"{split}.json").images]
    assert len(images) == count
    for image in images:
        boxes = [(box.name, list(box.corners)) for box in cases[image.path].read().pictures[0].boxes]
        assert sorted(boxes) == sorted(zip(image.names, image.boxes.tolist(), strict=True)), image.path.name
