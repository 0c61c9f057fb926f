"""YOLO: a text file for each picture, beside it or in labels/, with boxes or polygons in fractions of the picture."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import yaml

from models.errors import UserError
from trainer.importers.folder import Folder, sole_split, split_lists
from trainer.importers.names import SPLIT_WORDS, PathIndex
from trainer.importers.pairing import pair
from trainer.importers.picture_file import read_labelled
from trainer.importers.records import Box, Case, Contents, Split

MAX_FRACTION = 1.5  # a shape may overhang its picture; beyond this, it is in pixels
_LABEL_LINE = re.compile(rb"^\s*\d\S*(\s+-?[\d.]\S*){4}", re.MULTILINE)


@dataclass(frozen=True)
class _Description:
    """A data.yaml, or a file of class names."""

    names: dict[int, str] = field(default_factory=dict)
    has_keypoints: bool = False
    places: dict[Split, list[str]] = field(default_factory=dict)  # folders of pictures, or lists of them


def cases(folder: Folder) -> Iterator[Case]:
    descriptions = _descriptions(folder)
    texts = set(folder.with_suffix(".txt")) - descriptions.keys()
    labels_of, strays = pair(folder, folder.pictures, texts)
    splits = _splits(folder, descriptions, strays)
    for stray in strays:
        if stray.is_file() and _LABEL_LINE.search(stray.read_bytes()):
            folder.skip_stray_label(stray)
    by_folder = {path.parent: description for path, description in descriptions.items()}
    for path, labels in labels_of.items():
        description = _nearest(by_folder, labels[0])
        split = sole_split(splits.get(path) or [folder.split_of(path)])
        yield Case(path, partial(_read, folder, path, labels, description), split)


def _descriptions(folder: Folder) -> dict[Path, _Description]:
    """Within a folder, the last one counts."""
    found = {
        path: _Description(dict(enumerate(line.strip() for line in folder.text(path).strip().splitlines())))
        for path in folder.with_suffix(".names", "classes.txt", "_darknet.labels")
    }
    folder.use(*folder.with_suffix("obj.data", "notes.json"))  # CVAT's and Label Studio's repeat the other files
    for path in sorted(folder.with_suffix(".yaml", ".yml"), key=lambda path: path.stem == "data"):
        if description := _read_yaml(folder, path):
            found[path] = description
    return found


def _read_yaml(folder: Folder, path: Path) -> _Description | None:
    try:
        document = yaml.load(folder.text(path), yaml.BaseLoader)  # all as text: a class may be called `no`
        if not isinstance(document, dict) or not document.keys() & {"names", "train"}:
            folder.skip(path, "it names neither classes nor splits")
            return None
        names = msgspec.convert(document.get("names", []), list[str] | dict[int, str], strict=False)
        places = {
            SPLIT_WORDS[key]: msgspec.convert(document[key], str | list[str]) for key in document.keys() & SPLIT_WORDS
        }
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is not valid: {' '.join(str(error).split())}; mend it") from error
    return _Description(
        names if isinstance(names, dict) else dict(enumerate(names)),
        "kpt_shape" in document,
        {split: [place] if isinstance(place, str) else place for split, place in places.items()},
    )


def _nearest(descriptions: dict[Path, _Description], labels: Path) -> _Description:
    """The one in or above the label's folder or, failing that, the only one."""
    elsewhere = next(iter(descriptions.values())) if len(descriptions) == 1 else _Description()
    return next((descriptions[parent] for parent in labels.parents if parent in descriptions), elsewhere)


def _splits(folder: Folder, descriptions: dict[Path, _Description], texts: list[Path]) -> dict[Path, set[Split]]:
    """`path:` is not used, since it is seldom true of the machine that the files were copied to."""
    below = defaultdict(list)
    for picture in folder.pictures:
        for parent in picture.parents[: len(folder.parts(picture)) - 1]:
            below[parent].append(picture)
    index = PathIndex(folder.root, [*below, *texts])
    splits: dict[Path, set[Split]] = defaultdict(set)
    named = [
        (place, split)
        for path, description in descriptions.items()
        for split, places in description.places.items()
        for place in index.locate(places, path.parents).values()
    ]
    for place, split in named or split_lists(texts).items():
        for picture in below.get(place) or folder.listed_splits({place: split}):
            splits[picture].add(split)
    return splits


def _read(folder: Folder, path: Path, labels: list[Path], description: _Description) -> Contents:
    if len(labels) > 1:
        raise UserError(f"both {labels[0]} and {labels[1]} label it; remove one")
    boxes = []
    for line in folder.lines(labels[0]):
        try:
            boxes.append(_box(line, description))
        except ValueError as error:
            raise UserError(f"{labels[0]} has the line {line[:60]!r}, {error}") from error
    contents = read_labelled(path, [])
    height, width = contents.likeness.shape[:2]
    return replace(contents, pictures=[replace(contents.pictures[0], boxes=[b.scaled(width, height) for b in boxes])])


def _box(line: str, description: _Description) -> Box:
    """A number left over at the end is a track's id, or a score."""
    try:
        label, *numbers = map(float, line.split())
    except ValueError:
        label, numbers = 0, []
    numbers = numbers[: 4 if description.has_keypoints else len(numbers) // 2 * 2]
    if len(numbers) < 4 or not label.is_integer() or label < 0:
        raise ValueError("which is no label; write a class's number, then a box or polygon, with spaces between")
    if not np.abs(numbers).max() <= MAX_FRACTION:
        raise ValueError("which is not in fractions of the picture; divide by its width and height")
    if description.names and int(label) not in description.names:
        raise ValueError("whose class has no name; add it to data.yaml or classes.txt")
    name, points = description.names.get(int(label)) or str(int(label)), np.reshape(numbers, (-1, 2))
    return Box.around(name, [points[0] - points[1] / 2, points[0] + points[1] / 2] if len(points) == 2 else points)
