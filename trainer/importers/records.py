"""What an importer gives: cases, which are read one at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from models.boxes import Pixels

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


class Box(NamedTuple):
    name: str
    corners: tuple[float, float, float, float]  # x0, y0, x1, y1
    ignored: bool = False

    @classmethod
    def around(cls, name: str, points: ArrayLike, ignored: bool = False) -> Self:
        """`points` are x, y, x, y and so on, flat or in pairs."""
        points = np.asarray(points, float).reshape(-1, 2)
        (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
        return cls(name, (x0, y0, x1, y1), ignored)

    def scaled(self, across: float, down: float) -> Self:
        x0, y0, x1, y1 = self.corners
        return self._replace(corners=(x0 * across, y0 * down, x1 * across, y1 * down))


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    boxes: list[Box]
    number: int | None = None  # of a slice or a frame
    fields: Mapping[str, object] = field(default_factory=dict)  # for its COCO record, such as pixel_mm


@dataclass(frozen=True)
class Contents:
    pictures: list[Picture]
    likeness: Pixels  # what a duplicate of the case would also show
    omissions: Sequence[str] = ()  # the parts that were left out, and why


@dataclass(frozen=True)
class Case:
    """A picture, loop or scan, with its labels. It is imported whole or not at all."""

    path: Path
    read: Callable[[], Contents]  # raises `UserError` with the reason to skip it
    split: Split | None = None  # its publisher's
    patient: str | None = None
    normal: bool = False  # its publisher says that it holds no nodule, rather than only marking none
