"""Reads and checks a COCO annotation file."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, Pixels
from models.card import ANY_NODULE
from models.ct_processing import PixelSize
from models.documents import read_document
from models.errors import UserError
from models.processing import Region
from realtime.framing import Framing
from realtime.sources.pictures import read_picture

Id = int | str


class SliceFields(msgspec.Struct, kw_only=True):
    """What a CT slice's record may add to COCO's."""

    pixel_mm: Annotated[float, msgspec.Meta(gt=0)] | None = None
    seriesuid: str | None = None
    hard_negatives: list[tuple[float, float]] = []


class _Image(SliceFields):
    id: Id
    file_name: str
    width: float
    height: float
    group: Id | None = None


class _Annotation(msgspec.Struct):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: Literal[0, 1] | bool = 0


class Category(msgspec.Struct):
    id: Id
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[Category]


@dataclass(frozen=True)
class LabelledImage:
    id: Id
    path: Path
    size: tuple[float, float]
    group: Id | None
    boxes: Floats  # [n, 4]: x0, y0, x1, y1
    names: list[str]
    ignored: NDArray[np.bool_]
    pixel_mm: float | None
    seriesuid: str | None  # of the CT scan that it is a slice of
    hard_negatives: Floats  # [n, (x, y)]: places that training visits as often as nodules

    @property
    def pixel_size(self) -> PixelSize | None:
        return None if self.pixel_mm is None else (self.pixel_mm, self.pixel_mm)

    @property
    def patient_identifiers(self) -> list[Id]:
        """CT only, since other sets' groups are small numbers that mean nothing outside their file."""
        return [] if self.seriesuid is None else [self.seriesuid, *([] if self.group is None else [self.group])]

    def area(self, framing: Framing) -> Region:
        pixels = self.read()
        return framing.find_area(pixels) or Region.whole(pixels)

    def read(self) -> Pixels:
        image = read_picture(self.path)
        if image.shape[1::-1] != self.size:
            raise UserError(
                f"{self.path} is {image.shape[1]}x{image.shape[0]}, but its labels are for "
                f"{self.size[0]:g}x{self.size[1]:g}; export the pictures and labels together"
            )
        return image


@dataclass(frozen=True)
class LabelledSet:
    path: Path
    images: list[LabelledImage]
    category_ids: dict[str, Id]  # by `plain_name`

    @property
    def folder_name(self) -> str:
        return self.path.resolve().parent.name

    @property
    def name(self) -> str:
        return f"{self.folder_name}/{self.path.stem}"

    @property
    def labelled_names(self) -> list[str]:
        """The categories in use, since labelling tools also list parents and unused ones."""
        used = {name for image in self.images for name in image.names}
        return [name for name in self.category_ids if name in used]


def read_coco(path: Path) -> LabelledSet:
    """File names are relative to the file's folder."""
    file = read_document(path, _File, "give a COCO annotation file (docs/training.md)")
    names = {category.id: plain_name(category.name) for category in file.categories}
    by_image: dict[Id, list[_Annotation]] = {image.id: [] for image in file.images}
    if not file.images:
        raise UserError(f"{path} lists no images; give a COCO file that does")
    for kind, entries in (("image", file.images), ("category", file.categories)):
        for repeated, count in Counter(entry.id for entry in entries).most_common(1):
            if count > 1:
                raise UserError(f"{path}: {kind} id {repeated!r} is used {count} times; make the ids unique")
    sizes = {image.id: (image.width, image.height) for image in file.images}
    for index, annotation in enumerate(file.annotations):
        listed = annotation.image_id in sizes and annotation.category_id in names
        fault = box_fault(annotation.bbox, sizes[annotation.image_id]) if listed else "an unlisted image or category"
        if fault:
            raise UserError(f"{path}: annotations[{index}] has {fault}; mend or remove it")
        by_image[annotation.image_id].append(annotation)

    def labelled(image: _Image) -> LabelledImage:
        annotations = by_image[image.id]
        boxes = np.array([a.bbox for a in annotations], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        return LabelledImage(
            image.id,
            path.parent / image.file_name.replace("\\", "/"),
            (image.width, image.height),
            image.group,
            boxes,
            [names[a.category_id] for a in annotations],
            np.array([a.iscrowd for a in annotations], bool),
            image.pixel_mm,
            image.seriesuid,
            np.array(image.hard_negatives, np.float32).reshape(-1, 2),
        )

    return LabelledSet(path, [labelled(i) for i in file.images], {name: id_ for id_, name in names.items()})


def plain_name(name: str) -> str:
    """A class's name, whatever its letter case, and whether its accents are characters of their own, as on macOS."""
    return unicodedata.normalize("NFC", name).strip().lower()


def box_fault(bbox: tuple[float, float, float, float], size: tuple[float, float]) -> str | None:
    x, y, width, height = bbox
    if not np.isfinite(bbox).all():
        return "a box with a missing number"
    if min(width, height) <= 0:
        return "an empty box (bbox is x, y, width, height)"
    if max(bbox) <= 1:
        return "a box in fractions of the picture, where COCO has pixels"
    if x >= size[0] or y >= size[1] or min(x + width, y + height) <= 0:
        return "a box outside its picture"
    return None


def class_names(sets: list[LabelledSet]) -> list[str]:
    """The kinds of nodule that the sets tell apart."""
    return sorted({name for s in sets for name in s.labelled_names} - {ANY_NODULE}) or [ANY_NODULE]
