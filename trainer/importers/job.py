"""An import, from the folder's cases to the summary."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from models.card import ANY_NODULE
from models.command_line import progress_bar
from models.errors import UserError
from realtime.ct.reading.formats import volume_suffix
from realtime.dicom.recognition import DICOM_SUFFIXES
from trainer.coco import box_fault
from trainer.importers import busi, coco, ddti, report, tn3k, voc, yolo
from trainer.importers.classes import Classes
from trainer.importers.duplicates import fingerprint
from trainer.importers.folder import Folder
from trainer.importers.output import StoredCase, filling, store_picture, write_coco
from trainer.importers.patients import patients_by_pattern, patients_by_table
from trainer.importers.picture_file import read_labelled
from trainer.importers.records import SPLITS, Box, Case, Picture
from trainer.importers.splitting import Division, Shares, divide

log = logging.getLogger(__name__)
SHIPPED_MODELS_DATA = ("busi", "ddti")  # by format
MIN_INSIDE_SHARE = 0.5  # of a box; with less in its picture, it was drawn on another


@dataclass
class Import:
    """The fields are `trainer.prepare`'s flags."""

    format: str
    folder: Folder
    classes: Classes
    shares: Shares
    resplit: bool
    patient_pattern: str | None
    patient_table: Path | None
    empty: Literal["normal", "skip"]
    unlabelled: Literal["normal", "skip"]
    annotations: Path | None
    negatives: int
    _unmarked: int = field(default=0, init=False)

    def run(self, out: Path) -> None:
        with filling(out) as partial_out:
            stored = self._store_all(self._with_patients(self._cases()), partial_out)
            division = divide(stored, self.shares)
            for case, relative in division.leaks:
                self.folder.skip(case.path, f"it shares a patient or picture with {relative.name}, in {relative.split}")
                for picture in case.pictures:
                    (partial_out / str(picture.record["file_name"])).unlink()
            _write_splits(partial_out, division)
            report.write_duplicates(partial_out, division)
            sets = report.write_checks(partial_out, self._skipped())
        if unused := self.classes.never_met:
            log.warning("warning: no label is called %s, which --classes renames; check its spelling", unused[0])
        if self.format in SHIPPED_MODELS_DATA:
            log.warning(
                "warning: the shipped ultrasound model was trained on %s under another split, so this val.json and "
                "test.json flatter it, and any model fine-tuned from it; measure those on other data",
                self.format.upper(),
            )
        report.print_summary(out, sets, division, self._skipped(), self._unmarked)

    def _cases(self) -> list[Case]:
        cases = list(self._labelled_cases())
        self.folder.use(*(case.path for case in cases))
        unlabelled = set(self.folder.pictures).intersection(self.folder.unaccounted_for())
        if self.unlabelled == "normal":
            self._require_no_unread_labels()
            cases += [Case(p, partial(read_labelled, p, []), self.folder.split_of(p), normal=True) for p in unlabelled]
            self.folder.use(*unlabelled)
        return sorted(cases, key=lambda case: case.path)

    def _require_no_unread_labels(self) -> None:
        doubt, remedy = "so pictures without labels may not be normal", "or leave out --unlabelled normal"
        if strays := self.folder.stray_labels:
            raise UserError(f"{strays[0]} labels a picture that was not found, {doubt}; mend its name, {remedy}")
        if self.annotations and (others := set(coco.label_files(self.folder)) & set(self.folder.unaccounted_for())):
            raise UserError(f"--annotations leaves {min(others)} unread, {doubt}; move it elsewhere, {remedy}")

    def _labelled_cases(self) -> Iterable[Case]:
        if self.format == "masks":
            from trainer.importers import masks  # the readers of volumes are slow to import

            return masks.cases(self.folder, self.classes, self.negatives)
        if self.format == "coco":
            return coco.cases(self.folder, self.annotations)
        return {"busi": busi, "tn3k": tn3k, "ddti": ddti, "yolo": yolo, "voc": voc}[self.format].cases(self.folder)

    def _with_patients(self, cases: list[Case]) -> list[Case]:
        """A case that the user's rule misses could be anybody's, so it is skipped."""
        paths = [case.path for case in cases]
        if self.patient_table:
            patients = patients_by_table(self.folder, paths, self.patient_table)
            reason = f"{self.patient_table.name} names no patient for it; add a line with its path"
        elif self.patient_pattern:
            patients = patients_by_pattern(self.folder, paths, self.patient_pattern)
            reason = "--patient-pattern does not match its path; widen the pattern"
        else:
            return cases
        for path in set(paths) - patients.keys():
            self.folder.skip(path, reason)
        return [replace(case, patient=patients[case.path]) for case in cases if case.path in patients]

    def _store_all(self, cases: list[Case], out: Path) -> list[StoredCase]:
        stored = []
        with progress_bar() as progress:
            for case in progress.track(cases, description="files"):
                try:
                    stored.append(self._store(case, out))
                except UserError as error:
                    self.folder.skip(case.path, error)
                self.classes.require_names()
        failures = self._skipped()
        self._skip_the_rest()
        if not stored:
            reasons = report.commonest_reasons(failures or self._skipped()) or [
                "it is empty; give the data set's folder"
            ]
            raise UserError(f"nothing in {self.folder.root} could be imported as {self.format}. {reasons[0]}")
        return stored

    def _store(self, case: Case, out: Path) -> StoredCase:
        contents = case.read()
        pictures = [replace(each, boxes=_checked(self.classes.renamed(each.boxes), each)) for each in contents.pictures]
        if not (case.normal or any(picture.boxes for picture in contents.pictures)):
            if self.empty == "skip" or not pictures:
                raise UserError("its labels mark nothing")
            self._unmarked += 1
        for omission in contents.omissions:
            self.folder.skip(case.path, omission)
        name, split = self.folder.name(case.path), None if self.resplit else case.split
        stored = [store_picture(out, case.path, name, picture) for picture in pictures]
        return StoredCase(case.path, name, stored, fingerprint(contents.likeness), split, case.patient)

    def _skip_the_rest(self) -> None:
        pictures = set(self.folder.pictures)
        for path in self.folder.unaccounted_for():
            is_scan = self.format == "masks" and (volume_suffix(path.name) or path.suffix.lower() in DICOM_SUFFIXES)
            if path in pictures:
                reason = "no labels were found for it; add them or, if it is normal, give --unlabelled normal"
            elif is_scan:
                reason = "no mask was found for it; add one, empty if it is normal"
            else:
                reason = f"it is no file that the format {self.format} uses"
            self.folder.skip(path, reason)

    def _skipped(self) -> report.Skipped:
        return sorted((self.folder.name(path), reason) for path, reason in self.folder.skipped)


def _checked(boxes: list[Box], picture: Picture) -> list[Box]:
    """Clipped to the picture, and each once. One bad box fails all, or its nodule would be taught as background."""
    height, width = picture.pixels.shape[:2]
    checked = []
    for box in dict.fromkeys(boxes):
        x0, y0, x1, y1 = box.corners
        clipped = Box.around(box.name, np.clip(box.corners, 0, (width, height) * 2), box.ignored)
        left, top, right, bottom = clipped.corners
        fault = box_fault((left, top, round(right - left, 2), round(bottom - top, 2)), (width, height))
        if (right - left) * (bottom - top) < MIN_INSIDE_SHARE * (x1 - x0) * (y1 - y0):
            fault = "a box that lies mostly outside it"
        if fault:
            raise UserError(f"it has {fault}, at ({x0:g}, {y0:g}); mend or remove that label")
        checked.append(clipped)
    return checked


def _write_splits(out: Path, division: Division) -> None:
    """A split with no pictures gets no file."""
    cases = sorted(((case, group) for group in division.groups for case in group.cases), key=lambda each: each[0].name)
    classes = sorted({box.name for case, _ in cases for picture in case.pictures for box in picture.boxes})
    for split in SPLITS:
        if pictures := [(group.name, each) for case, group in cases if group.split == split for each in case.pictures]:
            write_coco(out / f"{split}.json", pictures, classes or [ANY_NODULE])
