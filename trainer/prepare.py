"""python -m trainer.prepare FORMAT FOLDER"""

import dataclasses
import logging
import sys
from pathlib import Path
from typing import Literal

from models.card import patient_key
from models.command_line import progress_bar, run_command
from models.errors import UserError
from realtime.ct.reading.studies import find_studies
from realtime.ct.scan import open_scan
from realtime.detector import load_detector
from trainer.luna16.dataset import SliceFolder
from trainer.luna16.slices import labelled_slices
from trainer.luna16.tables import NO_MARKS, read_marks

log = logging.getLogger(__name__)
LUNG_MASKS = "seg-lungs"  # the download's folder of masks, which are named like its scans


def main(
    format: Literal["luna16"],
    folder: Path,
    /,
    *,
    out: Path,
    annotations: Path | None = None,
    excluded: Path | None = None,
    negatives: int = 8,
    mine: str | None = None,
    val_share: float = 0.1,
    test_share: float = 0.1,
) -> None:
    """Turn a data set into a folder that trainer.train reads, split by patient.

    Args:
        format: luna16: CT scans, with their nodules in a table like LUNA16's annotations.csv.
        folder: Holds the scans, in any format that realtime.run reads.
        out: A new folder for the pictures and their COCO files.
        annotations: By default, the annotations.csv in the folder.
        excluded: Findings that count neither way. By default, the annotations_excluded.csv in the folder, if any.
        negatives: How many slices to take from each scan, besides those of its nodules.
        mine: A model. Training slices where it finds what is no nodule are added, with those places marked.
        val_share: The share of patients kept for validation.
        test_share: The share of patients kept for testing.
    """
    if negatives < 0 or min(val_share, test_share) < 0 or not val_share + test_share <= 1:
        raise UserError("--negatives and the shares cannot be negative, and the shares cannot add up to over 1")
    if any(out.glob("*.json")):
        raise UserError(f"{out} already holds labels; choose another --out")
    studies = [study for study in find_studies(folder) if LUNG_MASKS not in study.name]
    if not studies:
        raise UserError(f"{folder} holds no CT scans; give the folder that LUNA16's subsets were unpacked into")
    annotations = annotations or min(folder.rglob("annotations.csv"), default=None)
    if annotations is None:
        raise UserError(f"{folder} holds no annotations.csv; give it with --annotations")
    excluded = excluded or min(folder.rglob("annotations_excluded.csv*"), default=None)
    nodules, ignored = read_marks(annotations, "diameter_mm"), read_marks(excluded, "diameter_mm") if excluded else {}
    if nodules and not any(series.uid in nodules for study in studies for series in study.series):
        raise UserError(f"no seriesuid in {annotations} is one of the scans'; give the table that belongs to them")
    miner = load_detector(mine) if mine else None
    if miner:
        miner.require_ct()

    written, taken, failures = SliceFolder(out), set(), 0
    with progress_bar() as progress:
        for study in progress.track(studies, description="scans"):
            # A sibling of an annotated series shows the same nodules, and would teach them as background.
            annotated = tuple(series for series in study.series if series.uid in nodules)
            try:
                scan = open_scan(dataclasses.replace(study, series=annotated or study.series), study.name)
                if scan.uid in taken:
                    raise UserError(f"another scan is also called {scan.uid}; rename or remove one")
            except UserError as error:
                log.warning("left out %s: %s", study.name, error)
                failures += 1
                continue
            taken.add(scan.uid)
            patient = scan.series.patient_id or scan.uid
            split = _split(patient, val_share, test_share)
            marks = nodules.get(scan.uid, NO_MARKS), ignored.get(scan.uid, NO_MARKS)
            slices = labelled_slices(scan, *marks, negatives, miner if split == "train" else None)
            written.add(split, scan.uid, patient, slices)
    written.save()
    for split, images in written.images.items():
        count = sum(not annotation["iscrowd"] for annotation in written.annotations[split])
        print(f"{split}: {len({i['group'] for i in images})} patients, {len(images)} slices, {count} nodule boxes")
    if failures:
        sys.exit(f"{failures} of {len(studies)} scans were left out")


def _split(patient: str, val_share: float, test_share: float) -> str:
    """By the patient alone, so that nobody changes split when more scans are added."""
    key = patient_key(patient)
    place = int(key, 16) / 16 ** len(key)
    return "val" if place < val_share else "test" if place < val_share + test_share else "train"


if __name__ == "__main__":
    run_command(main)
