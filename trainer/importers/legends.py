"""The files in which labelling tools name their masks' values and colours."""

import re
from typing import Any

import msgspec

from models.documents import read_document
from models.errors import UserError
from trainer.importers.folder import Folder

_CVAT = re.compile(r"([^:]+):\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)")
_ITK_SNAP = re.compile(r'(\d+)(?:\s+[\d.]+){6}\s+"(.+)"')
_ROBOFLOW = re.compile(r'"?(\d+)"?\s*[,;]\s*"?([^",;]+)')


class _Dataset(msgspec.Struct):
    labels: dict[str, Any] = {}


def read_legend(folder: Folder) -> dict[str, str]:
    """Names, by value or #rrggbb."""
    legend: dict[str, str] = {}
    for key, name in [*_cvat(folder), *_itk_snap(folder), *_roboflow(folder), *_nnunet(folder)]:
        if legend.setdefault(key, name) != name:
            raise UserError(f"label {key} is called both {legend[key]} and {name}; import each export by itself")
    return legend


def _cvat(folder: Folder) -> list[tuple[str, str]]:
    """A mask of one channel holds line numbers."""
    entries = []
    for path in folder.with_suffix("labelmap.txt"):
        for number, text in enumerate(text for text in folder.lines(path) if not text.startswith("#")):
            if not (line := _CVAT.match(text)):
                raise UserError(f"{path} has the line {text[:60]!r}; write a name and its colour, as in cyst:255,0,0::")
            entries += [(str(number), line[1]), ("#{:02x}{:02x}{:02x}".format(*map(int, line.groups()[1:])), line[1])]
    return entries


def _itk_snap(folder: Folder) -> list[tuple[str, str]]:
    files = [
        p for p in folder.with_suffix(".txt", ".label") if p.is_file() and b"itk-snap label" in p.read_bytes().lower()
    ]
    return [(line[1], line[2]) for path in files for line in map(_ITK_SNAP.match, folder.lines(path)) if line]


def _roboflow(folder: Folder) -> list[tuple[str, str]]:
    files = folder.with_suffix("_classes.csv")
    return [(line[1], line[2]) for path in files for line in map(_ROBOFLOW.match, folder.lines(path)) if line]


def _nnunet(folder: Folder) -> list[tuple[str, str]]:
    """Its second version maps names to values; its first, like the Medical Segmentation Decathlon, values to names."""
    entries = []
    for path in (path for path in folder.files if path.name == "dataset.json"):
        folder.use(path)
        for key, value in read_document(path, _Dataset, "mend or remove it").labels.items():
            if not isinstance(value, list):  # a region, made of other labels
                entries.append((key, str(value)) if key.isdecimal() else (str(value), key))
    return entries
