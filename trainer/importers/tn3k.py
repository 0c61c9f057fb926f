"""TN3K: trainval-image/, trainval-mask/, test-image/ and test-mask/, with folds and maybe classes beside them."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from models.card import ANY_NODULE
from models.documents import read_document
from models.errors import UserError
from trainer.importers.folder import Folder
from trainer.importers.names import stem
from trainer.importers.pairing import pair
from trainer.importers.picture_masks import read_known_nodule
from trainer.importers.records import Case, Split

FOLD = "tn3k-trainval-fold0.json"
CLASSES = ("benign", "malignant")  # by their number in label4*.csv
_CLASS_ROW = re.compile(r'"?([^",;\t]+)"?\s*[,;\t]\s*"?([01])(?:\.0)?"?[,;\s]*')


class _Fold(msgspec.Struct):
    val: set[int]


def cases(folder: Folder) -> Iterator[Case]:
    for part in ("trainval", "test"):
        pictures, masks = (
            [p for p in folder.pictures if p.parent.name == f"{part}-{kind}"] for kind in ("image", "mask")
        )
        masks_of, strays = pair(folder, pictures, masks)
        for stray in strays:
            folder.skip_stray_label(stray)
        classes = {
            name: kind for table in folder.with_suffix(f"label4{part}.csv") for name, kind in _classes(folder, table)
        }
        validation = _validation_numbers(folder) if part == "trainval" else set()
        for path in pictures:
            name = stem(path.name)
            split: Split = (
                "test" if part == "test" else "val" if name.isdecimal() and int(name) in validation else "train"
            )
            yield Case(
                path, partial(read_known_nodule, path, masks_of.get(path, []), classes.get(name, ANY_NODULE)), split
            )


def _validation_numbers(folder: Folder) -> set[int]:
    folds = folder.with_suffix(FOLD)
    folder.use(*folds)
    return {number for path in folds for number in read_document(path, _Fold, "download it again").val}


def _classes(folder: Folder, table: Path) -> Iterator[tuple[str, str]]:
    """It has no header."""
    for line in folder.lines(table):
        if row := _CLASS_ROW.fullmatch(line):
            yield stem(row[1].strip()), CLASSES[int(row[2])]
        elif any(map(str.isdecimal, line)):
            raise UserError(f"{table} has the line {line[:60]!r}; give a picture's name, then 0 or 1")
