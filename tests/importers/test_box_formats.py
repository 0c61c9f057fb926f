"""YOLO, Pascal VOC and COCO, laid out as each tool exports them."""

import unicodedata

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from models.errors import UserError
from tests.importers.datasets import BOX, HEIGHT, OTHER_BOX, WIDTH, YOLO_BOX, Imported, painted, write

LABEL = f"1 {YOLO_BOX}\n"
NAMES = "benign\nmalignant\n"
YOLO_EXPORTS = {  # the training picture and its label, the validation picture and its label, and the other files
    "ultralytics": (
        ["images/a/1.jpg", "labels/a/1.txt", "images/b/1.jpg", "labels/b/1.txt"],
        {"set.yaml": "path: /gone\ntrain: [images/a]\nval: images/b\ntest:\nnames:\n  0: benign\n  1: Malignant\n"},
    ),
    "roboflow": (
        ["train/images/1.jpg", "train/labels/1.txt", "valid/images/1.jpg", "valid/labels/1.txt"],
        {"data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['benign', 'malignant']"},
    ),
    "cvat": (
        ["obj_train_data/1.PNG", "obj_train_data/1.txt", "obj_valid_data/1.PNG", "obj_valid_data/1.txt"],
        {"obj.names": NAMES, "train.txt": "data/obj_train_data/1.PNG", "valid.txt": "data/obj_valid_data/1.PNG"},
    ),
    "labelImg, with lists from Windows": (
        ["photos/a 1.jpg", "saved/a 1.txt", "photos/b.2.jpg", "saved/b.2.txt"],
        {
            "saved/classes.txt": "\ufeffbenign\r\nmalignant\r\n",
            "train.txt": r"C:\x\a 1.jpg",
            "val.txt": r"C:\x\b.2.jpg",
        },
    ),
    "label studio, without its pictures": (
        ["train/é 1.jpg", "labels/0f6142fb__%C3%A9%201.txt", "val/2.jpg", "labels/77aa01bc-2.txt"],
        {"classes.txt": NAMES, "notes.json": {}},
    ),
}


@pytest.mark.parametrize("tool", YOLO_EXPORTS)
def test_yolo_as_each_tool_writes_it(root, tool):
    names, others = YOLO_EXPORTS[tool]
    litter = {".DS_Store": b"\0", f"__MACOSX/{names[0]}": b"\0", "._1.jpg": b"\0"}
    result = Imported("yolo", write(root, dict(zip(names, (1, LABEL, 2, LABEL), strict=True)) | others | litter))
    assert result.splits == {names[0]: "train", names[2]: "val"}
    assert list(result.labels.values()) == [[["malignant", *BOX]]] * 2
    assert not result.skipped


def test_yolo_shapes_give_their_box_and_a_bad_line_skips_its_picture(root):
    good = [f"0 {YOLO_BOX} 17", "0 0.25 0.25 0.75 0.3 0.5 0.5", f"0.0\t{YOLO_BOX}\r\n\r\n0 {YOLO_BOX}"]
    bad = {
        "0 40 24 40 16": "not in fractions",
        "0 0,5 0,375 0,5 0,25": "no label",
        f"3 {YOLO_BOX}": "class has no name",
        "0 0.5 0.5 0 0.1": "an empty box",
        "0 1.2 0.5 0.6 0.1": "mostly outside",
        "0 nan 0.5 0.6 0.1": "not in fractions",
    }
    lines = [*good, *(f"0 {YOLO_BOX}\n{line}" for line in bad)]
    files = {f"{n}.png": n for n in range(len(lines))} | {f"{n}.txt": line for n, line in enumerate(lines)}
    result = Imported("yolo", write(root, files | {"classes.txt": "nodule"}))
    assert list(result.labels.values()) == [[["nodule", *BOX]]] * len(good)
    for number, words in enumerate(bad.values(), len(good)):
        assert words in result.skipped[f"{number}.png"]


def test_yolo_keypoints_are_no_polygon_and_one_folder_is_no_split(root):
    description = "train: images\nval: images\nkpt_shape: [1, 2]\nnames: [no]"
    files = {"images/1.png": 1, "labels/1.txt": f"0 {YOLO_BOX} 0.9 0.9", "data.yaml": description}
    result = Imported("yolo", write(root, files))
    assert (result.labels, result.splits) == ({"images/1.png": [["no", *BOX]]}, {"images/1.png": "train"})


def voc(*objects, name="stale.jpg", size=(WIDTH, HEIGHT)):
    body = "".join(
        f"<object><name>{label}</name><difficult>{difficult}</difficult><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for label, (x0, y0, x1, y1), difficult in objects
    )
    size = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{body}</annotation>"


def test_voc_keeps_its_image_sets_and_difficult_objects(root):
    files = {f"JPEGImages/{name}.jpg": seed for seed, name in enumerate("abcdef")} | {
        "Annotations/a.xml": voc(("Cyst", map(float, BOX), 0), ("cyst", OTHER_BOX, 1), name="b.jpg"),
        "Annotations/b.xml": voc(("cyst", BOX, 0), size=(0, 0)),
        "Annotations/renamed.xml": voc(name="c.jpg"),
        "Annotations/d.xml": voc(("cyst", BOX, 0), size=(160, 128)),
        "Annotations/e.xml": voc(("cyst", BOX, 0))[:-20],
        "SegmentationClass/a.png": painted(BOX),
        "ImageSets/Main/train.txt": "a\nc\n",
        "ImageSets/Main/val.txt": "b\n",
        "ImageSets/Main/trainval.txt": "a\nb\nc\n",
    }
    result = Imported("voc", write(root, files))
    assert result.labels == {
        "JPEGImages/a.jpg": [["cyst", *BOX], ["ignored", *OTHER_BOX]],
        "JPEGImages/b.jpg": [["cyst", *BOX]],
        "JPEGImages/c.jpg": [],
    }
    assert [name for name, split in result.splits.items() if split == "val"] == ["JPEGImages/b.jpg"]
    for name, words in {"d": "labels are for 160x128", "e": "as XML", "f": "no labels"}.items():
        assert words in result.skipped[f"JPEGImages/{name}.jpg"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_land_on_the_nodule_whether_or_not_the_tool_turned_the_picture(root, orientation):
    stored, exif = Image.fromarray(painted(OTHER_BOX)), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    root.mkdir()
    for name in "ab":
        stored.save(root / f"{name}.png", exif=exif)
    with Image.open(root / "a.png") as picture:
        shown = ImageOps.exif_transpose(picture)
    write(root, {"a.xml": voc(("x", OTHER_BOX, 0)), "b.xml": voc(("x", shown.getbbox(), 0), size=shown.size)})
    result = Imported("voc", root)
    assert list(result.labels.values()) == [[["x", *shown.getbbox()]]] * 2
    assert np.array_equal(result.images["a.png"].read(), shown)


def coco(*names, annotations=({},), **image_fields):
    """The annotations are of the first picture."""
    images = [
        {"id": n, "file_name": name, "width": WIDTH, "height": HEIGHT} | image_fields for n, name in enumerate(names)
    ]
    boxes = [{"image_id": 0, "category_id": 1, "bbox": [20, 16, 40, 16], "iscrowd": 0} | each for each in annotations]
    return {"images": images, "annotations": boxes, "categories": [{"id": 0, "name": "all"}, {"id": 1, "name": "cyst"}]}


BRUSHED = {"iscrowd": 1, "segmentation": {"counts": [0], "size": [64, 80]}, "attributes": {"occluded": False}}
ROTATED = {"bbox": [32, 4, 16, 40], "attributes": {"rotation": 90.0}}
COCO_EXPORTS = {
    "roboflow": (
        ["train/1.jpg", "valid/1.jpg"],
        {"train/_annotations.coco.json": coco("1.jpg"), "valid/_annotations.coco.json": coco("1.jpg")},
    ),
    "cvat": (
        ["images/Train/1.jpg", "images/Validation/1.jpg"],
        {
            "annotations/instances_Train.json": coco("1.jpg", annotations=[BRUSHED]),
            "annotations/instances_Validation.json": coco("1.jpg", annotations=[ROTATED]),
        },
    ),
    "label studio": (
        ["train/a.jpg", f"val/{unicodedata.normalize('NFD', 'é')}.jpg"],
        {
            "train/result.json": coco("/data/upload/3/0f6142fb-a.jpg", width=None, height=None),
            "val/result.json": coco("images\\É.JPG", annotations=[{"bbox": [], "segmentation": [[20, 16, 60, 32]]}]),
        },
    ),
}


@pytest.mark.parametrize("tool", COCO_EXPORTS)
def test_coco_as_each_tool_writes_it(root, tool):
    pictures, files = COCO_EXPORTS[tool]
    result = Imported("coco", write(root, files | dict(zip(pictures, (1, 2), strict=True))))
    assert result.splits == dict(zip(pictures, ("train", "val"), strict=True))
    assert list(result.labels.values()) == [[["cyst", *BOX]]] * 2


def test_coco_keeps_crowds_groups_and_scale_and_reports_what_it_cannot_find(root):
    document = coco("a/1.png", "b/1.png", "2.png", annotations=[{}, {"iscrowd": 1}], group=7, pixel_mm=0.5)
    result = Imported("coco", write(root, {"all.json": document, "a/1.png": 1, "2.png": 2, "3.png": 3}))
    assert result.labels == {"a/1.png": [["cyst", *BOX], ["ignored", *BOX]], "2.png": []}
    assert (result.images["2.png"].group, result.images["2.png"].pixel_mm) == ("7", 0.5)
    assert "b/1.png" in result.skipped["all.json"]
    assert "no labels" in result.skipped["3.png"]


def test_coco_slices_of_one_series_stay_together(root):
    slices = {f"{n}.png": n for n in range(6)}
    result = Imported("coco", write(root, slices | {"all.json": coco(*slices, seriesuid="1.2.3")}), val_share=0.5)
    assert set(result.splits.values()) == {"train"}


def test_coco_files_that_disagree_need_a_choice(root):
    write(root, {"old.json": coco("1.png", annotations=[]), "new.json": coco("1.png"), "1.png": 1})
    with pytest.raises(UserError, match="again with other labels"):
        Imported("coco", root)
    assert Imported("coco", root, annotations=root / "new.json").labels == {"1.png": [["cyst", *BOX]]}


def test_a_picture_that_an_unread_coco_file_labels_is_not_taken_for_normal(root):
    write(root, {"a.json": coco("1.png"), "b.json": coco("2.png"), "1.png": 1, "2.png": 2})
    with pytest.raises(UserError, match=r"b\.json unread"):
        Imported("coco", root, annotations=root / "a.json", unlabelled="normal")
    (root / "b.json").unlink()
    assert Imported("coco", root, annotations=root / "a.json", unlabelled="normal").labels["2.png"] == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"image_id": 9}, "unlisted image"),
        ({"category_id": 9}, "has no name"),
        ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "fractions"),
        ({"bbox": [1, 2]}, "four numbers"),
        ({"bbox": [50, 40, 78, 62]}, "mostly outside"),
    ],
)
def test_a_faulty_coco_label_is_named(root, change, words):
    with pytest.raises(UserError, match=words):
        Imported("coco", write(root, {"a.json": coco("1.png", annotations=[change]), "1.png": 1}))
