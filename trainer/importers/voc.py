"""Pascal VOC: an XML file for each picture, beside it or in Annotations/."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from models.errors import UserError
from trainer.importers.folder import Folder, sole_split, split_lists
from trainer.importers.pairing import pair
from trainer.importers.picture_file import Size, read_labelled
from trainer.importers.records import Box, Case, Contents
from trainer.importers.xml_file import read_xml


def cases(folder: Folder) -> Iterator[Case]:
    for name in ("SegmentationClass", "SegmentationObject"):
        folder.skip_pictures_in(name, "it is a mask; the format `masks` reads those")
    labels_of, strays = pair(folder, folder.pictures, folder.with_suffix(".xml"))
    # A file's own name comes first, since renaming a pair leaves <filename> stale.
    stated = {stray: _stated_name(stray) for stray in strays}
    found = folder.picture_index.locate(stated.values())
    for stray, name in stated.items():
        if name in found and found[name] not in labels_of:
            labels_of[found[name]] = [stray]
            folder.use(stray)
        else:
            folder.skip_stray_label(stray)
    listed = folder.listed_splits(
        split_lists(path for path in folder.with_suffix(".txt") if path.parent.name == "Main")
    )
    for path, labels in labels_of.items():
        yield Case(path, partial(_read, path, labels), sole_split(listed.get(path) or [folder.split_of(path)]))


def _stated_name(labels: Path) -> str:
    with suppress(UserError):
        return read_xml(labels, "annotation").findtext("filename", "").strip()
    return ""


def _read(path: Path, labels: list[Path]) -> Contents:
    if len(labels) > 1:
        raise UserError(f"both {labels[0]} and {labels[1]} label it; remove one")
    root = read_xml(labels[0], "annotation")
    try:
        boxes, size = [_box(element) for element in root.findall("object")], _size(root)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{labels[0]} has a size or an object without a name or a number; mend it") from error
    return read_labelled(path, boxes, size)


def _box(element: Element) -> Box:
    x0, y0, x1, y1 = (float(element.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax"))
    if not (name := element.findtext("name", "").strip()):
        raise ValueError("no name")
    return Box.around(name, (x0, y0, x1, y1), element.findtext("difficult", "").strip().lower() in ("1", "true"))


def _size(root: Element) -> Size | None:
    """labelImg writes 0 for a picture whose suffix belies its format."""
    width, height = (round(float(root.findtext(f"size/{side}", "").strip() or 0)) for side in ("width", "height"))
    return (width, height) if width and height else None
