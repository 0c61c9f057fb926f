"""Nodules as a point list for 3D Slicer."""

from collections.abc import Sequence
from pathlib import Path

from models.documents import write_json
from realtime.ct.nodule import LungNodule

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
)


def write_markups(path: Path, nodules: Sequence[LungNodule], incomplete: Sequence[str]) -> None:
    warning = f" (INCOMPLETE: {'; '.join(incomplete)})" if incomplete else ""
    points = [
        {
            "id": str(number),
            "label": f"nodule {number}",
            "description": f"{nodule.diameter_mm:.1f} mm, score {nodule.score:.2f}{warning}",
            "position": [round(mm, 2) for mm in nodule.centre_mm],
            "locked": True,
        }
        for number, nodule in enumerate(nodules, 1)
    ]
    markup = {"type": "Fiducial", "name": f"Nodules{warning}", "coordinateSystem": "LPS", "coordinateUnits": "mm"}
    write_json(path, {"@schema": SCHEMA, "markups": [markup | {"controlPoints": points}]})
