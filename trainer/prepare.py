"""python -m trainer.prepare"""

from pathlib import Path
from typing import Literal

from models.command_line import run_command
from models.errors import UserError


def main(
    format: Literal["busi", "tn3k", "ddti", "masks", "yolo", "voc", "coco", "luna16"],
    folder: Path,
    /,
    *,
    out: Path,
    patient_pattern: str | None = None,
    patient_table: Path | None = None,
    val_share: float = 0.1,
    test_share: float = 0.1,
    resplit: bool = False,
    classes: list[str] | None = None,
    empty: Literal["normal", "skip"] = "normal",
    unlabelled: Literal["normal", "skip"] = "skip",
    annotations: Path | None = None,
    negatives: int = 8,
    excluded: Path | None = None,
    mine: str | None = None,
) -> None:
    """Turn a data set into a folder that trainer.train reads, split by patient.

    Args:
        format: masks is pictures, DICOM or volumes with their masks. luna16 is CT scans with a table of nodules.
        folder: Holds the data set, unpacked.
        out: A new folder for the pictures, their COCO files, a contact sheet and the list of skipped files.
        patient_pattern: A regular expression, searched in each file's path within the folder. Its group is the patient.
        patient_table: A CSV file with the columns file and patient.
        val_share: The share of patients kept for validation.
        test_share: The share of patients kept for testing.
        resplit: Ignore the data set's own splits.
        classes: Renames labels, as in 1=benign 2=malignant. The new name may be background or ignore; * is all others.
        empty: What a picture is whose labels mark nothing.
        unlabelled: What a picture is that has no label file.
        annotations: coco: the one file to import. luna16: the table, by default the folder's annotations.csv.
        negatives: How many slices to take from each CT scan, besides those of its nodules.
        excluded: luna16: findings that count neither way. By default, the folder's annotations_excluded.csv, if any.
        mine: luna16: a model. Training slices where it finds what is no nodule are added, with those places marked.
    """
    from trainer.importers.splitting import Shares  # late, like those below, so that --help is quick

    shares = Shares(val_share, test_share)
    if negatives < 0:
        raise UserError("--negatives cannot be negative; give 0 or more")
    if patient_pattern and patient_table:
        raise UserError("--patient-pattern and --patient-table both name the patients; give one")
    if format == "luna16":
        from trainer.importers import luna16

        changes = {"empty": empty != "normal", "unlabelled": unlabelled != "skip"}
        _refuse(format, patient_pattern=patient_pattern, patient_table=patient_table, classes=classes, **changes)
        luna16.prepare(folder, out, annotations, excluded, negatives, mine, shares)
        return

    from trainer.importers.classes import Classes
    from trainer.importers.folder import Folder
    from trainer.importers.job import Import

    _refuse(format, excluded=excluded, mine=mine, annotations=format != "coco" and annotations)
    _refuse(format, unlabelled=unlabelled == "normal" and format in ("busi", "tn3k", "ddti"))
    Import(
        format,
        Folder(folder),
        Classes(classes or ()),
        shares,
        resplit,
        patient_pattern,
        patient_table,
        empty,
        unlabelled,
        annotations,
        negatives,
    ).run(out)


def _refuse(format: str, **flags: object) -> None:
    for name, given in flags.items():
        if given:
            raise UserError(f"--{name.replace('_', '-')} does not apply to {format}; leave it out")


if __name__ == "__main__":
    run_command(main)
