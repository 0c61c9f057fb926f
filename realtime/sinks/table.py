"""CSV files that a spreadsheet can open safely."""

import csv
from collections.abc import Iterable
from pathlib import Path

from models.replacing import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Give numbers as numbers: text that could be run as a formula gets an apostrophe."""
    _write(path, columns, (map(_protected, row) for row in rows))


def join_tables(path: Path, columns: Iterable[str], tables: Iterable[Path]) -> None:
    """The rows of tables that `write_csv` wrote, as they are."""
    _write(path, columns, (row for table in tables for row in _rows(table)))


def _rows(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))[1:]


def _write(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as unfinished, unfinished.open("w", newline="", encoding="utf-8", errors="replace") as file:
        table = csv.writer(file)
        table.writerow(columns)
        table.writerows(rows)


def _protected(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
