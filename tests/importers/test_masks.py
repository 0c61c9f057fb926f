"""Masks of pictures and of ultrasound DICOM."""

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from models.errors import UserError
from tests.importers.datasets import BOX, OTHER_BOX, Imported, painted, tissue, write
from tests.realtime.dicom_files import frames_of, write_ultrasound
from trainer.importers.picture_masks import read_mask


def paletted(indices, palette):
    picture = Image.fromarray(indices)
    picture.putpalette(palette)
    return picture


def write_stack(path, planes):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(sitk.GetImageFromArray(np.array(planes)), path)


ENCODINGS = {
    "ones.png": painted(BOX, value=1),
    "one bit.png": painted(BOX) > 0,
    "16 bits.png": painted(BOX, value=300, dtype=np.uint16),
    "float.tif": painted(BOX, value=1, dtype=np.float32),
    "palette.png": paletted(painted(BOX, value=1), [0, 0, 0, 128, 0, 0]),
    "no palette.png": paletted(painted(BOX, value=1), [0] * 768),
    "white first.png": paletted(1 - painted(BOX, value=1), [255, 255, 255, 0, 0, 0]),
    "red.png": painted(BOX, value=(255, 0, 0)),
    "black on clear.png": painted(BOX, value=(0, 0, 0, 255)),
    "soft.png": cv2.GaussianBlur(painted(BOX), (3, 3), 0),
    "lossy.jpg": painted(BOX),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_mask_gives_the_same_box_however_it_is_saved(root, name):
    picture = f"images/{name.partition('.')[0]}.png"
    result = Imported("masks", write(root, {picture: 1, f"masks/{name}": ENCODINGS[name]}))
    assert result.labels == {picture: [["nodule", *BOX]]}


def test_masks_are_paired_in_every_common_layout(root):
    pairs = {
        "a.png": "a_mask.png",
        "a_1.png": "a_1_mask.png",
        "case001.jpg": "case001_tumor.png",
        "Images/bus_0001-l.png": "Masks/mask_0001-l.png",
        "p1/image.png": "p1/label.png",
        "p2/image.png": "p2/label.png",
        "site/img/7.JPG": "site/ground truth/7.png",
        "imagesTr/us_001_0000.png": "labelsTr/us_001.png",
    }
    files = {picture: seed for seed, picture in enumerate(pairs)}
    files |= {mask: painted([n, 16, 60, 32]) for n, mask in enumerate(pairs.values())}
    result = Imported("masks", write(root, files | {"Masks/nobody.png": painted(BOX)}))
    assert result.labels == {picture: [["nodule", n, 16, 60, 32]] for n, picture in enumerate(pairs)}
    assert list(result.skipped) == ["Masks/nobody.png"]


def test_a_faulty_mask_skips_its_picture(root):
    masks = {
        "labels are for 40x32": painted(BOX)[::2, ::2],
        "invert the mask": 255 - painted(BOX),
        "specks": painted([0, 0, 3, 3]),
        "too many shades": np.tile(np.arange(80, dtype=np.uint8) * 3, (64, 1)),
        "cut off": b"\x89PNG\r\n",
    }
    files = {f"{n}.png": n for n in range(len(masks))} | {f"{n}_mask.png": m for n, m in enumerate(masks.values())}
    result = Imported("masks", write(root, files | {"good.png": 9, "good_mask.png": painted(BOX)}))
    assert list(result.labels) == ["good.png"]
    for number, words in enumerate(masks):
        assert words in result.skipped[f"{number}.png"]


def test_several_nameless_values_must_be_explained(root):
    gland = painted([0, 0, 80, 64], value=1) + painted(BOX, value=1)
    write(root, {"a.png": 1, "a_seg.png": painted(OTHER_BOX, value=1) + painted(BOX, value=2)})
    for classes in (None, ["2=cyst"]):
        with pytest.raises(UserError, match="labels have no name: 1"):
            Imported("masks", root, classes=classes)
    assert Imported("masks", root, classes=["2=Cyst", "1=ignore"]).labels["a.png"] == [
        ["cyst", *BOX],
        ["ignored", *OTHER_BOX],
    ]
    write(root, {"a_seg.png": gland})
    assert Imported("masks", root, classes=["1=background", "*=nodule"]).labels["a.png"] == [["nodule", *BOX]]


TWO_VALUES = painted(BOX, value=1) + painted(OTHER_BOX, value=2)
LEGENDS = {
    "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,128,0::\ncyst:250,50,83::\nmass:9,9,9::\n",
    "names.txt": '# ITK-SnAP Label Description File\n 1 255 0 0 1 1 1 "Cyst"\n 2 0 255 0 0.5 1 1 "Mass"\n',
    "_classes.csv": "Pixel Value, Class\n0, background\n1, cyst\n2, mass",
    "dataset.json": {"labels": {"background": 0, "cyst": 1, "mass": 2}},
}


@pytest.mark.parametrize("name", LEGENDS)
def test_a_tools_own_legend_names_the_values(root, name):
    colours = np.array([(0, 128, 0), (250, 50, 83), (9, 9, 9)], np.uint8)
    mask = colours[TWO_VALUES] if name == "labelmap.txt" else TWO_VALUES
    files = {"JPEGImages/a.jpg": 1, "SegmentationClass/a.png": mask, "SegmentationObject/a.png": painted(BOX)}
    result = Imported("masks", write(root, files | {name: LEGENDS[name]}))
    assert result.labels == {"JPEGImages/a.jpg": [["cyst", *BOX], ["mass", *OTHER_BOX]]}


def test_a_legend_that_is_garbled_or_incomplete_stops_the_import(root):
    write(root, {"a.png": 1, "a_mask.png": TWO_VALUES})
    for legend, words in (
        ("background:0,0,0\ncyst\nmass:1,2,3", "has the line 'cyst'"),
        ("x:0,0,0\ny:1,2,3", "name: 2"),
    ):
        with pytest.raises(UserError, match=words):
            Imported("masks", write(root, {"labelmap.txt": legend}))


def test_a_picture_or_its_mask_may_be_a_volume_file(root):
    write(root, {"a.png": 1})
    write_stack(root / "a_seg.nrrd", [painted(BOX, value=1)])
    write_stack(root / "b.nii.gz", tissue(2))
    write_stack(root / "b_gt.nii.gz", painted(BOX, value=1))
    result = Imported("masks", root)
    assert result.labels == {"a.png": [["nodule", *BOX]], "b.nii.gz-0000.png": [["nodule", *BOX]]}
    assert np.array_equal(result.images["b.nii.gz-0000.png"].read(), tissue(2))


def test_ultrasound_dicom_is_read_as_a_run_reads_it_and_names_its_patient(root):
    write_ultrasound(root / "IM1", [tissue(1)], PatientID="P1", PixelAspectRatio=[2, 1])
    write_ultrasound(root / "loop.dcm", [tissue(seed) for seed in (2, 3, 4)], PatientID="P2")
    write_ultrasound(root / "short.dcm", [tissue(5), tissue(6)])
    write(root, {"IM1_mask.png": painted(BOX), "short_mask.png": painted(BOX)})
    write_stack(root / "loop_mask.nii.gz", [painted(), painted(BOX), painted()])
    result = Imported("masks", root)
    assert result.labels == {"IM1-0000.png": [["nodule", 20, 32, 60, 64]], "loop.dcm-0001.png": [["nodule", *BOX]]}
    assert np.array_equal(result.images["IM1-0000.png"].read(), frames_of(root / "IM1")[0].image)
    assert {image.group for image in result.images.values()} == {"P1", "P2"}
    assert "2 of its 3 frames" in result.skipped["loop.dcm"]
    assert "it is 80x64x2" in result.skipped["short.dcm"]


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_mask_with_sixteen_bit_colours_is_refused_and_not_read_as_empty(tmp_path, suffix):
    mask = np.zeros((40, 40, 3), np.uint16)
    mask[10:20, 10:20] = 1
    cv2.imwrite(str(tmp_path / f"mask.{suffix}"), mask)
    with pytest.raises(UserError, match="16 bits for each colour"):
        read_mask(tmp_path / f"mask.{suffix}", {})
