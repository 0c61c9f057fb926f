"""nodules.csv"""

import csv
from collections.abc import Iterable
from pathlib import Path

from realtime.sinks.overlay import Overlay
from realtime.sinks.sightings import Sighting

COLUMNS = "id name first_frame last_frame first_s last_s frames best_frame score x0 y0 x1 y1 width_px height_px"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, sightings: Iterable[Sighting], overlay: Overlay) -> None:
    with path.open("x", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS.split() + ([] if overlay.malignant_class is None else ["malignancy_estimate"]))
        for s in sightings:
            malignancy = overlay.malignancy(s.best)
            table.writerow(
                [
                    *(s.best.id, _as_text(s.name or ""), s.first_frame, s.last_frame),
                    *(f"{s.first_s:.3f}", f"{s.last_s:.3f}", s.frames, s.best_frame, f"{s.best.score:.3f}"),
                    *(f"{pixels:.1f}" for pixels in (*s.best.box, *s.size_px)),
                    *([] if malignancy is None else [f"{malignancy:.3f}"]),
                ]
            )


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a file name as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
