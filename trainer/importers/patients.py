"""Whose each case is, by a pattern in its path or by a table."""

import re
from pathlib import Path

from models.errors import UserError
from trainer.importers.folder import Folder
from trainer.importers.names import PathIndex, folded
from trainer.tables import read_rows


def patients_by_pattern(folder: Folder, paths: list[Path], pattern: str) -> dict[Path, str]:
    """The patient is the pattern's first group or, if it has none, all that it matches."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"--patient-pattern is no regular expression: {error}; for example, '(\\d+)_'") from error
    matches = {path: compiled.search(folder.name(path)) for path in paths}
    return {path: patient for path, match in matches.items() if match and (patient := match[min(1, compiled.groups)])}


def patients_by_table(folder: Folder, paths: list[Path], table: Path) -> dict[Path, str]:
    folder.use(table.resolve())
    rows = [row for row in read_rows(table, ("file", "patient")) if row.text("patient")]
    found = PathIndex(folder.root, paths).locate((row.text("file") for row in rows), [folder.root])
    patients: dict[Path, str] = {}
    for row in rows:
        path, patient = found.get(row.text("file")), row.text("patient")
        if path and folded(patients.setdefault(path, patient)) != folded(patient):
            raise row.error("patient", f"an earlier line gives {folder.name(path)} to {patients[path]}, so remove one")
    return patients
