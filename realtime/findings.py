"""The table and the report of an ultrasound run. They are made from its folder alone, so they can be made again."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from realtime.outputs import FRAMES, REPORT, TABLE
from realtime.sightings import Sighting, tally
from realtime.sinks.frame_log import read_frames
from realtime.sinks.pictures import best_frame_path, snapshots_in
from realtime.sinks.report import write_report
from realtime.sinks.table import write_csv
from realtime.summary import RunSummary, Setup

COLUMNS = "id name first_frame last_frame first_s last_s frames best_frame score x0 y0 x1 y1 width_px height_px"
MEASURES = "width_mm height_mm seen_s doppler"
MAX_FULL_SIZE = 500  # pictures, of about 50 kB each; a browser cannot open a page with ten thousand


def save_findings(folder: Path, summary: RunSummary, setup: Setup) -> RunSummary:
    """Returns `summary` with the log's counts."""
    logged = tally(read_frames(folder / FRAMES))
    summary = replace(
        summary, frames=logged.frames["all"], no_scan_frames=logged.frames["no_scan"], nodules=len(logged.sightings)
    )
    columns = [*COLUMNS.split(), *["malignancy_estimate"] * setup.estimates_malignancy, *MEASURES.split()]
    write_csv(folder / TABLE, columns, map(_row, logged.sightings))
    pictures = {"best_frame_path": partial(best_frame_path, folder), "snapshots": snapshots_in(folder)}
    write_report(folder / REPORT, "frames", summary, setup.card, logged=logged, max_full_size=MAX_FULL_SIZE, **pictures)
    return summary


def _row(s: Sighting) -> list[object]:
    best = s.best
    return [
        *(best.id, s.name or "", s.first_frame, s.last_frame, f"{s.first_s:.3f}", f"{s.last_s:.3f}", s.frames),
        *(s.best_frame, f"{best.score:.3f}", *best.box, *best.size_px),
        *([] if best.malignancy_estimate is None else [f"{best.malignancy_estimate:.3f}"]),
        *(*(best.size_mm or ("", "")), f"{s.seen_s:.3f}", int(s.doppler)),
    ]
