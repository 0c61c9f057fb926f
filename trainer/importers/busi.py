"""BUSI: benign/, malignant/ and normal/, each with `NAME.png`, `NAME_mask.png` and maybe `NAME_mask_1.png`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from models.errors import UserError
from trainer.importers.folder import Folder
from trainer.importers.names import words
from trainer.importers.pairing import pair
from trainer.importers.picture_file import read_labelled
from trainer.importers.picture_masks import read_known_nodule, read_mask
from trainer.importers.records import Case, Contents

KINDS = ("benign", "malignant", "normal")


def cases(folder: Folder) -> Iterator[Case]:
    kinds = {path: kind for path in folder.pictures if (kind := _kind(path))}
    masks = {path for path in kinds if "mask" in words(path.name)}
    pictures = [path for path in kinds if path not in masks]
    masks_of, strays = pair(folder, pictures, masks)
    for stray in strays:
        folder.skip_stray_label(stray)
    for path in pictures:
        own, kind = masks_of.get(path, []), kinds[path]
        read = partial(_read_normal, path, own) if kind == "normal" else partial(read_known_nodule, path, own, kind)
        yield Case(path, read, folder.split_of(path), normal=kind == "normal")


def _kind(path: Path) -> str | None:
    return next((word for word in (path.parent.name.lower(), *words(path.name)) if word in KINDS), None)


def _read_normal(path: Path, masks: list[Path]) -> Contents:
    if any(mask.any() for file in masks for _, mask in read_mask(file, {})):
        raise UserError("it is called normal, but its mask marks something; move it, or clear the mask")
    return read_labelled(path, [])
