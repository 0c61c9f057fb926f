"""The files that list a scan's nodules."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from models.card import ModelCard
from realtime.ct.markups import write_markups
from realtime.ct.nodule import LungNodule
from realtime.ct.parallel import in_parallel
from realtime.ct.portrait import portrait
from realtime.ct.sweep import Sweep
from realtime.outputs import CANDIDATES, MARKUPS, REPORT, STRUCTURED_REPORT, TABLE
from realtime.sinks.report import write_report
from realtime.sinks.table import write_csv
from realtime.summary import RunSummary

LUNA16_COLUMNS = ("seriesuid", "coordX", "coordY", "coordZ", "diameter_mm", "probability")
COLUMNS = (*LUNA16_COLUMNS, "id", "first_slice", "last_slice", "best_slice", "in_training", "incomplete")


def save_findings(folder: Path, summary: RunSummary, sweep: Sweep, card: ModelCard, dicom_sr: bool) -> RunSummary:
    """Returns `summary` with what only the sweep knows."""
    scan = sweep.scan
    ending = "stopped" if sweep.stopped else "incomplete" if sweep.incomplete else "complete"
    summary = replace(
        summary,
        status="failed" if summary.status == "failed" else ending,
        nodules=len(sweep.nodules),
        incomplete=sweep.incomplete,
        seriesuid=scan.uid,
        series=scan.note,
        in_training=sweep.in_training,
    )
    _write_table(folder / TABLE, sweep, sweep.nodules)
    _write_table(folder / CANDIDATES, sweep, sweep.candidates)
    write_markups(folder / MARKUPS, sweep.nodules, sweep.incomplete)
    pictures = in_parallel(partial(portrait, scan), sweep.nodules)
    write_report(folder / REPORT, "ct", summary, card, nodules=sweep.nodules, pictures=pictures)
    if dicom_sr:
        from realtime.ct.structured_report import write_structured_report  # pydicom is slow to load

        path = folder / STRUCTURED_REPORT
        write_structured_report(path, scan.series, scan.volume, sweep.nodules, summary.model, sweep.incomplete)
    return summary


def _write_table(path: Path, sweep: Sweep, nodules: Sequence[LungNodule]) -> None:
    rows = (
        (
            sweep.scan.uid,
            *(round(mm, 2) for mm in (*n.centre_mm, n.diameter_mm)),
            *(round(n.score, 4), number, n.first_slice, n.last_slice, n.best_slice),
            *(int(sweep.in_training), "; ".join(sweep.incomplete)),
        )
        for number, n in enumerate(nodules, 1)
    )
    write_csv(path, COLUMNS, rows)
