"""Which scans an evaluation covers: those listed, examined, and new to the model."""

import logging
import re
from pathlib import Path

from models.card import ModelCard
from models.errors import UserError
from trainer.luna16.tables import UID, series_uid
from trainer.tables import Row, read_rows

log = logging.getLogger(__name__)

_NOT_EXAMINED = ("failed", "skipped", "pending")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}


def select_series(series: Path, findings: list[Row], card: ModelCard | None) -> list[str]:
    """Sorted, so that the bootstrap does not depend on the list's order. Warns of all that is left out."""
    rows = _read_series(series)
    examined_rows = [row for row in rows if row.text("status").lower() not in _NOT_EXAMINED]
    examined = {series_uid(row) for row in examined_rows}
    listed = {series_uid(row) for row in rows if row.text(UID)}  # a scan that failed may have no UID
    unlisted = [row for row in findings if series_uid(row) not in listed]
    trained_on = {series_uid(row) for row in rows + findings if row.text(UID) and _is_flagged(row)} & examined
    trained_on |= {uid for uid in examined if card and card.was_trained_on(uid)}

    if not examined:
        raise UserError(f"{series} lists no scan that was examined; list the series that the findings cover")
    if findings and len(unlisted) == len(findings):
        raise UserError(
            f"no series in {findings[0].path} is listed in {series} (the first is {series_uid(findings[0])!r}); "
            "give the list of the scans that these findings cover"
        )
    if examined == trained_on:
        raise UserError(f"the model was trained on every scan that {series} lists; evaluate on other patients")

    for what, count in {
        "scans that were not examined": len(rows) - len(examined_rows),
        f"repeated series in {series}": len(examined_rows) - len(examined),
        f"findings in series that {series} does not list": len(unlisted),
        "scans of patients that the model was trained on": len(trained_on),
    }.items():
        if count:
            log.warning("warning: left out %s: %d", what, count)
    return sorted(examined - trained_on)


def _read_series(path: Path) -> list[Row]:
    """In a headerless list of DICOM UIDs, a stray title would count as one more clean scan."""
    rows = read_rows(path, (UID,))
    strays = [row for row in rows if not re.fullmatch(r"\d+(\.\d+){2,}", row.text(UID))]
    if 0 < len(strays) < len(rows) and rows[0].line == 1:
        raise strays[0].error(UID, f"remove the line, or if it does name a scan, start the file with the header {UID}")
    return rows


def _is_flagged(row: Row) -> bool:
    flag = _FLAGS.get(row.text("in_training").lower())
    if flag is None:
        raise row.error("in_training", "give 0 or 1")
    return flag
