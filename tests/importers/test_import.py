"""What every format shares: splits, normal pictures, and the output folder."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from models.errors import UserError
from tests.importers.datasets import YOLO_BOX, Imported, tissue, write
from trainer.importers.duplicates import duplicate_pairs
from trainer.splits import read_splits


def labelled(pictures):
    """As YOLO."""
    return pictures | {f"{name.rpartition('.')[0]}.txt": f"0 {YOLO_BOX}" for name in pictures}


def patients(count):
    return labelled({f"P{n:02}_{view}.png": 2 * n + view for n in range(count) for view in (0, 1)})


def test_patients_by_pattern_are_in_one_split_and_stay_there_as_the_set_grows(root, caplog):
    flags = {"patient_pattern": r"(P\d+)_", "val_share": 0.3, "test_share": 0.2}
    first = Imported("yolo", write(root, patients(12) | labelled({"other.png": 99})), **flags)
    assert all(first.splits[f"P{n:02}_0.png"] == first.splits[f"P{n:02}_1.png"] for n in range(12))
    assert "does not match" in first.skipped["other.png"]
    splits = read_splits([first.out])
    assert (len(splits.validation), len(splits.test), splits.classes) == (1, 1, ["nodule"])
    assert Imported("yolo", write(root, patients(16)), **flags).splits.items() > first.splits.items()
    assert not caplog.text


def test_patients_by_a_spreadsheets_table(root):
    table = "\ufeffPatient;File;Note\r\nÅsa;C:\\scans\\a.png;x\r\n\r\nåsa;b;\r\nBo;sub/C.PNG;\r\n;d.png;\r\n"
    write(root, labelled({"a.png": 1, "b.png": 2, "sub/c.png": 3, "d.png": 4}) | {"p.csv": table})
    result = Imported("yolo", root, patient_table=root / "p.csv")
    assert {name: i.group for name, i in result.images.items()} == {"a.png": "Åsa", "b.png": "Åsa", "sub/c.png": "Bo"}
    assert list(result.skipped) == ["d.png"]
    write(root, {"p.csv": "file,patient\na.png,1\na.png,2"})
    with pytest.raises(UserError, match="line 3"):
        Imported("yolo", root, patient_table=root / "p.csv")


def test_a_small_set_fills_every_split_and_says_that_it_knows_no_patients(root, caplog):
    files = labelled({f"{n}.png": n for n in range(4)}) | {"0.txt": f"1 {YOLO_BOX}", "classes.txt": "common\nrare"}
    for share in (0.001, 0.499):
        result = Imported("yolo", write(root, files), val_share=share, test_share=share)
        assert set(result.splits.values()) == {"train", "val", "test"}
        assert result.splits["0.png"] == "train"
    assert "no patient is known for 4 of 4 files" in caplog.text


def test_resized_and_recompressed_copies_stay_together(root):
    files = {}
    for n in range(8):
        copy = io.BytesIO()
        Image.fromarray(cv2.resize(tissue(n, (200, 160)), (120, 120))).save(copy, "JPEG", quality=30)
        files |= {f"a{n}.png": tissue(n, (200, 160)), f"b{n}.jpg": copy.getvalue()}
    result = Imported("yolo", write(root, labelled(files)), val_share=0.5)
    assert len({image.group for image in result.images.values()}) == 8
    assert all(result.splits[f"a{n}.png"] == result.splits[f"b{n}.jpg"] for n in range(8))
    assert len(result.table("duplicates.csv")) == 16


def test_the_search_finds_distant_copies_among_many():
    rng = np.random.default_rng(0)
    originals = rng.random((1000, 256)) < 0.5
    copies = originals ^ (rng.random(originals.shape).argsort(1) < 32)
    pairs = {tuple(sorted(pair)) for pair in duplicate_pairs([*originals, *copies]).tolist()}
    assert pairs == {(n, n + 1000) for n in range(1000)}


def test_a_publishers_test_set_stays_whole_and_loses_its_copies_in_training(root, caplog):
    augmented = [f"{split}/x_jpg.rf.{digit * 32}.jpg" for split, digit in (("train", "a"), ("test", "b"))]
    pictures = {"train/1.png": 1, "train/2.png": 2, "train/3.png": 3, "test/9.png": 1, augmented[0]: 5, augmented[1]: 6}
    result = Imported("yolo", write(root, labelled(pictures)))
    assert {name for name, split in result.splits.items() if split == "test"} == {"test/9.png", augmented[1]}
    assert {result.splits["train/2.png"], result.splits["train/3.png"]} == {"train", "val"}
    assert sorted(result.skipped) == ["train/1.png", augmented[0]]
    assert not (result.out / "pictures" / "train" / "1.png").exists()
    assert "own splits share" in caplog.text
    assert len(Imported("yolo", root, resplit=True).images) == 6


def test_a_test_set_by_itself_is_not_trained_on(root):
    write(root, labelled({f"test/{n}.png": n for n in range(4)}))
    assert set(Imported("yolo", root).splits.values()) == {"test"}
    assert "train" in Imported("yolo", root, resplit=True).splits.values()


@pytest.mark.parametrize(("picture", "label"), [("P1/7.png", "P2/7.txt"), ("images/train/7.png", "labels/val/7.txt")])
def test_a_label_is_not_given_to_another_patients_or_splits_picture(root, picture, label):
    result = Imported("yolo", write(root, labelled({"a.png": 1}) | {picture: 2, label: f"0 {YOLO_BOX}"}))
    assert (list(result.images), set(result.skipped)) == (["a.png"], {picture, label})


def test_a_file_called_skipped_does_not_hide_its_folder(root):
    assert list(Imported("yolo", write(root, labelled({"b/1.png": 1}) | {"b/skipped.csv": ""})).images) == ["b/1.png"]


def test_no_picture_becomes_normal_unannounced(root, caplog):
    write(root, labelled({"a.png": 1}) | {"empty.png": 2, "empty.txt": "\n", "bare.png": 3, "notes.pdf": b""})
    result = Imported("yolo", root)
    assert (sorted(result.images), sorted(result.skipped)) == (["a.png", "empty.png"], ["bare.png", "notes.pdf"])
    assert "taken as normal, since their labels mark nothing: 1" in caplog.text
    assert sorted(Imported("yolo", root, empty="skip", unlabelled="normal").images) == ["a.png", "bare.png"]
    write(root, {"baer.txt": f"0 {YOLO_BOX}"})
    with pytest.raises(UserError, match=r"baer\.txt labels a picture that was not found"):
        Imported("yolo", root, unlabelled="normal")


def test_earlier_results_are_neither_overwritten_nor_imported(root):
    first = Imported("yolo", write(root, patients(1)), out=root / "first")
    before = (first.out / "train.json").read_bytes()
    with pytest.raises(UserError, match="is not empty"):
        Imported("yolo", root, out=first.out)
    assert not Imported("yolo", root, out=root / "second").skipped
    assert (first.out / "train.json").read_bytes() == before


def test_the_contact_sheet_draws_each_box_where_it_is(root):
    result = Imported("yolo", write(root, labelled({"a.png": 1})))
    sheet = cv2.imread(str(result.out / "contact-sheet.jpg")).astype(int)
    is_green = (sheet[..., 1] - sheet[..., 2] > 100)[44:, 8:]  # below the caption
    assert np.allclose(cv2.boundingRect(is_green.astype(np.uint8)), np.array([20, 16, 40, 16]) * 300 / 80, atol=4)


@pytest.mark.parametrize(
    ("format", "flags", "words"),
    [
        ("voc", {}, "could be imported as voc"),
        ("coco", {}, "no COCO file"),
        ("yolo", {"val_share": 20}, "shares"),
        ("yolo", {"classes": ["benign"]}, "OLD=NEW"),
        ("yolo", {"patient_pattern": "("}, "no regular expression"),
        ("yolo", {"patient_pattern": "nobody"}, "does not match"),
        ("yolo", {"mine": "lung-ct"}, "--mine does not apply"),
        ("luna16", {"patient_pattern": "P"}, "--patient-pattern does not apply"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(root, format, flags, words):
    with pytest.raises(UserError, match=words):
        Imported(format, write(root, patients(1)), **flags)
    assert list(root.parent.iterdir()) == [root]
