"""COCO as labelling tools write it. `trainer.coco` reads the strict form that an import ends in."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import msgspec

from models.documents import read_document
from models.errors import UserError
from trainer.coco import Category, Id, SliceFields
from trainer.importers.folder import Folder, sole_split
from trainer.importers.names import split_named
from trainer.importers.picture_file import read_labelled
from trainer.importers.records import Box, Case, Contents, Split


class _Image(SliceFields, kw_only=True):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None
    group: Id | None = None


class _Annotation(msgspec.Struct):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: Any = None  # polygons, or run lengths
    iscrowd: int | bool | None = None
    ignore: int | bool | None = None
    attributes: Any = None  # only CVAT's have these


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[Category]
    info: Any = None


@dataclass(frozen=True)
class _Listing:
    file: Path
    split: Split | None
    image: _Image
    annotations: list[_Annotation]
    names: dict[str, str]  # by category id
    states_size_as_drawn: bool


def cases(folder: Folder, chosen: Path | None) -> Iterator[Case]:
    if not (files := [chosen.resolve()] if chosen else label_files(folder)):
        raise UserError(f"{folder.root} holds no COCO file in UTF-8; give the folder that does, or --annotations")
    listings = defaultdict(list)
    for file in files:
        for path, listing in _listings(folder, file):
            listings[path].append(listing)
    for path, own in listings.items():
        image = own[0].image
        patient = image.seriesuid if image.group in (None, "") else str(image.group)
        split = sole_split(listing.split or folder.split_of(path) for listing in own)
        yield Case(path, partial(_read, path, own), split, patient or None)


def label_files(folder: Folder) -> list[Path]:
    """Beside instances_*.json lie captions and keypoints of the same pictures."""
    files = [path for path in folder.with_suffix(".json") if path.is_file() and b'"file_name"' in path.read_bytes()]
    return [path for path in files if not path.name.startswith(("captions_", "person_keypoints_", "image_info_"))]


def _listings(folder: Folder, path: Path) -> Iterator[tuple[Path, _Listing]]:
    file = read_document(path, _File, "mend it, or choose another with --annotations")
    folder.use(path)
    by_image = _annotations_by_image(file, path)
    names = {str(category.id): category.name for category in file.categories}
    split = split_named(folder.parts(path) if path.is_relative_to(folder.root) else [path.name])
    subset = path.stem.removeprefix("instances_")
    bases = [base / inner for base in path.parents for inner in (f"images/{subset}", subset, "", "images")]
    found = folder.picture_index.locate((image.file_name for image in file.images), [*bases, folder.root], split)
    # Label Studio states a picture's size as it is stored, but draws on it as it is shown.
    as_drawn = not (isinstance(file.info, dict) and file.info.get("contributor") == "Label Studio")
    for image in file.images:
        if image.file_name in found:
            yield found[image.file_name], _Listing(path, split, image, by_image[str(image.id)], names, as_drawn)
        else:
            folder.skip_stray_label(
                path, f"it lists {image.file_name}, which no one picture is called; add or rename it"
            )


def _annotations_by_image(file: _File, path: Path) -> dict[str, list[_Annotation]]:
    """A muddle of ids stops the import, since any picture's labels may be missing."""
    for kind, entries in (("image", file.images), ("category", file.categories)):
        for repeated, count in Counter(str(entry.id) for entry in entries).most_common(1):
            if count > 1:
                raise UserError(f"{path}: {kind} id {repeated} is used {count} times; make the ids unique")
    by_image: dict[str, list[_Annotation]] = {str(image.id): [] for image in file.images}
    for index, annotation in enumerate(file.annotations):
        if str(annotation.image_id) not in by_image:
            raise UserError(f"{path}: annotations[{index}] is of an unlisted image; mend or remove it")
        by_image[str(annotation.image_id)].append(annotation)
    return by_image


def _read(path: Path, listings: list[_Listing]) -> Contents:
    first, image = listings[0], listings[0].image
    boxes, *again = ([_box(annotation, listing.names) for annotation in listing.annotations] for listing in listings)
    for listing, other in zip(listings[1:], again, strict=True):
        if sorted(other) != sorted(boxes):
            raise UserError(f"{first.file} lists it, and {listing.file} again with other labels; keep one listing")
    size = (round(image.width), round(image.height)) if image.width and image.height else None
    fields = {name: value for name in SliceFields.__struct_fields__ if (value := getattr(image, name))}
    return read_labelled(path, boxes, size if first.states_size_as_drawn else None, fields)


def _box(annotation: _Annotation, names: dict[str, str]) -> Box:
    if not (name := names.get(str(annotation.category_id), "").strip()):
        raise UserError(f"one of its labels has the category {annotation.category_id}, which has no name; list it")
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else None
    is_brushed = attributes is not None and isinstance(annotation.segmentation, dict)  # CVAT calls each one a crowd
    ignored = bool(annotation.ignore or (annotation.iscrowd and not is_brushed))
    try:
        if not annotation.bbox:
            return Box.around(name, [value for polygon in annotation.segmentation for value in polygon], ignored)
        x, y, width, height = annotation.bbox
        if degrees := float((attributes or {}).get("rotation") or 0):
            return Box.around(name, cv2.boxPoints(((x + width / 2, y + height / 2), (width, height), degrees)), ignored)
    except (TypeError, ValueError) as error:
        raise UserError("one of its labels has neither a bbox of four numbers nor a polygon; mend it") from error
    return Box.around(name, (x, y, x + width, y + height), ignored)
