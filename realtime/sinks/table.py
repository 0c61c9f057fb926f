"""CSV files that a spreadsheet can open safely."""

import csv
from collections.abc import Iterable
from pathlib import Path

from models.documents import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Give numbers as numbers: text that could be run as a formula gets an apostrophe."""
    with replacing(path) as unfinished, unfinished.open("w", newline="", encoding="utf-8", errors="replace") as file:
        table = csv.writer(file)
        table.writerow(columns)
        table.writerows(map(_protected, row) for row in rows)


def _protected(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
