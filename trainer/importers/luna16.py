"""LUNA16: CT scans, with their nodules as spheres in a table."""

import dataclasses
import logging
import sys
from pathlib import Path

from models.command_line import progress_bar
from models.errors import UserError
from realtime.ct.reading.studies import find_studies
from realtime.ct.scan import open_scan
from realtime.detector import load_detector
from trainer.importers.contact_sheet import SHEET
from trainer.importers.folder import SKIPPED
from trainer.importers.report import write_checks
from trainer.importers.splitting import Shares
from trainer.luna16.dataset import SliceFolder
from trainer.luna16.slices import labelled_slices
from trainer.luna16.tables import NO_MARKS, read_marks

log = logging.getLogger(__name__)
LUNG_MASKS = "seg-lungs"  # the download's folder of masks, which are named like its scans


def prepare(
    folder: Path,
    out: Path,
    annotations: Path | None,
    excluded: Path | None,
    negatives: int,
    mine: str | None,
    shares: Shares,
) -> None:
    if any(out.glob("*.json")) or (out / SKIPPED).exists() or (out / SHEET).exists():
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

    written, taken, failures = SliceFolder(out), set(), []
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
                failures.append((study.name, str(error)))
                continue
            taken.add(scan.uid)
            patient = scan.series.patient_id or scan.uid
            split = shares.split(patient)
            marks = nodules.get(scan.uid, NO_MARKS), ignored.get(scan.uid, NO_MARKS)
            slices = labelled_slices(scan, *marks, negatives, miner if split == "train" else None)
            written.add(split, scan.uid, patient, slices)
    written.save()
    if written.images:
        write_checks(out, failures)
    for name, images in written.images.items():
        count = sum(not annotation["iscrowd"] for annotation in written.annotations[name])
        print(f"{name}: {len({i['group'] for i in images})} patients, {len(images)} slices, {count} nodule boxes")
    if failures:
        sys.exit(f"{len(failures)} of {len(studies)} scans were left out")
