"""LUNA16's tables: nodules, excluded findings or a model's findings, by series."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from realtime.sinks.table import FORMULA_STARTS
from trainer.tables import Row, read_rows

Marks = NDArray[np.float64]  # [n, 4]: x, y, z in LPS millimetres, then diameter_mm or probability
MarkColumn = Literal["diameter_mm", "probability"]
NO_MARKS: Marks = np.empty((0, 4))
UID = "seriesuid"
_COORDINATES = ("coordX", "coordY", "coordZ")


def read_marks(path: Path, column: MarkColumn) -> dict[str, Marks]:
    """By seriesuid, in the file's order. An excluded finding of unknown size has diameter -1."""
    return marks_by_series(read_mark_rows(path, column), column)


def read_mark_rows(path: Path, column: MarkColumn) -> list[Row]:
    return read_rows(path, (UID, *_COORDINATES, column))


def marks_by_series(rows: list[Row], column: MarkColumn) -> dict[str, Marks]:
    marks = defaultdict(list)
    for row in rows:
        marks[series_uid(row)].append([_number(row, name) for name in (*_COORDINATES, column)])
    return {uid: np.array(numbers) for uid, numbers in marks.items()}


def series_uid(row: Row) -> str:
    uid = row.text(UID)
    if not uid:
        raise row.error(UID, "name the series, or remove the line")
    protected = uid.startswith("'") and uid[1:].lstrip(" ").startswith(FORMULA_STARTS)
    return uid[1:].strip() if protected else uid


def _number(row: Row, column: str) -> float:
    try:
        # No coordinate reaches the thousands that a comma could group, so it is a decimal comma.
        number = float(row.text(column).replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise row.error(column, "give a finite number")
    return number
