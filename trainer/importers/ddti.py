"""DDTI: `CASE.xml` outlines the nodules in `CASE_1.jpg`, `CASE_2.jpg` and so on. Every picture holds one."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from models.card import ANY_NODULE
from models.errors import UserError
from trainer.importers.folder import Folder
from trainer.importers.names import stem
from trainer.importers.picture_file import read_labelled
from trainer.importers.records import Box, Case, Contents
from trainer.importers.xml_file import read_xml


class _Point(msgspec.Struct):
    x: float
    y: float


class _Region(msgspec.Struct, rename="camel"):
    region_type: str
    points: list[_Point] = []


def cases(folder: Folder) -> Iterator[Case]:
    files = {(path.parent, stem(path.name)): path for path in folder.with_suffix(".xml")}
    for path in folder.pictures:
        case, _, number = stem(path.name).rpartition("_")
        if labels := files.get((path.parent, case)):
            folder.use(labels)
            yield Case(path, partial(_read, path, labels, number), folder.split_of(path), f"ddti-{case}")
    for labels in set(files.values()).intersection(folder.unaccounted_for()):
        folder.skip_stray_label(labels)


def _read(path: Path, labels: Path, number: str) -> Contents:
    marks = [mark for mark in read_xml(labels, "case").iter("mark") if mark.findtext("image", "").strip() == number]
    drawings = [mark.findtext("svg", "").strip() or "[]" for mark in marks]
    try:
        regions = [region for drawing in drawings for region in msgspec.json.decode(drawing, type=list[_Region])]
    except msgspec.DecodeError as error:
        raise UserError(f"its outline in {labels.name} is cut off or broken, so it is unlabelled") from error
    outlines = [region.points for region in regions if region.region_type == "freehand" and region.points]
    if not outlines:
        raise UserError(f"{labels.name} has no outline for it, so it is unlabelled")
    return read_labelled(path, [Box.around(ANY_NODULE, [(p.x, p.y) for p in outline]) for outline in outlines])
