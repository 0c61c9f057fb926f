"""Reads a CSV file, plain or gzipped, as programs and spreadsheets save it."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from models.errors import UserError

_GZIP_START = b"\x1f\x8b"


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]  # by column name, in lower case

    def text(self, column: str) -> str:
        """Empty where the table has no such column."""
        return self.cells.get(column.lower(), "")

    def error(self, column: str, remedy: str) -> UserError:
        found = repr(self.text(column)[:80]) if self.text(column) else "empty"
        return UserError(f"{self.path}, line {self.line}: {column} is {found}; {remedy}")


def read_rows(path: Path, columns: tuple[str, ...]) -> list[Row]:
    """A table with at least these columns. A table of one column needs no header."""
    lines = list(_filled_lines(path))
    header = [name.lower() for name in lines[0][1]] if lines else []
    if len(columns) == 1 == len(header) and header != [columns[0].lower()]:
        header = [columns[0].lower()]
    else:
        lines = lines[1:]
    for column in columns:
        if (count := header.count(column.lower())) != 1:
            fault = f"{count} columns named {column}" if count else f"no column {column}"
            raise UserError(f"{path} has {fault}; its first line must name {', '.join(columns)}")
    for line, cells in lines:
        if len(cells) > len(header):
            raise UserError(f"{path}, line {line} has {len(cells)} cells, not {len(header)}; check its separators")
    return [Row(path, line, dict(zip(header, cells, strict=False))) for line, cells in lines]


def _filled_lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line that is not blank, with its number, and without the empty cells that end it."""
    text = _read_text(path)
    first_line = text.lstrip().partition("\n")[0]
    separator = max(",;\t", key=first_line.count)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num} is not CSV: {error}; check its quotes") from error


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(_GZIP_START) else data
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is a damaged gzip file; copy it again") from error
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; give a CSV file") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
