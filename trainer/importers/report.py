"""What an import tells its user, and leaves beside the labels."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from realtime.sinks.table import write_csv
from trainer.coco import LabelledSet, read_coco
from trainer.importers.contact_sheet import SHEET, draw_contact_sheet
from trainer.importers.folder import SKIPPED
from trainer.importers.records import SPLITS
from trainer.importers.splitting import Division

log = logging.getLogger(__name__)
DUPLICATES = "duplicates.csv"
LISTED_REASONS = 5
Skipped = list[tuple[str, str]]  # each file's name, and the reason


def write_checks(folder: Path, skipped: Skipped) -> list[LabelledSet]:
    """The table of skipped files, and the contact sheet. Gives the splits, read back as training reads them."""
    sets = [read_coco(path) for split in SPLITS if (path := folder / f"{split}.json").exists()]
    write_csv(folder / SKIPPED, ("file", "reason"), sorted(skipped))
    if sets:
        draw_contact_sheet(folder / SHEET, sets)
    return sets


def write_duplicates(folder: Path, division: Division) -> None:
    splits = {case: group.split for group in division.groups for case in group.cases}
    rows = (
        (number, case.name, splits.get(case, "skipped"), " + ".join(sorted(case.classes)) or "normal")
        for number, copies in enumerate(division.duplicates, 1)
        for case in copies
    )
    write_csv(folder / DUPLICATES, ("set", "file", "split", "labels"), rows)


def commonest_reasons(skipped: Skipped) -> list[str]:
    """An example of each kind. Reasons of one kind differ only in names and numbers."""
    kinds = [re.sub(r"'[^']*'|\S*[\d/.]\S*", "", reason) for _, reason in skipped]
    examples = dict(zip(kinds[::-1], skipped[::-1], strict=True))
    return [
        f"{examples[kind][0]}{f' and {count - 1} more' if count > 1 else ''}: {examples[kind][1]}"
        for kind, count in Counter(kinds).most_common(LISTED_REASONS)
    ]


def print_summary(out: Path, sets: list[LabelledSet], division: Division, skipped: Skipped, unmarked: int) -> None:
    for data in sets:
        boxes = Counter(n for i in data.images for n, ignored in zip(i.names, i.ignored, strict=True) if not ignored)
        normal = sum(not image.names for image in data.images)
        by_class = ", ".join(f"{count} {name}" for name, count in sorted(boxes.items())) or "none"
        groups = len({image.group for image in data.images})
        print(f"{data.path.stem}: {len(data.images)} pictures ({normal} normal) in {groups} groups; boxes: {by_class}")
    if division.published:
        print(f"Kept the data set's own splits: {', '.join(split for split in SPLITS if split in division.published)}")
    if division.duplicates:
        print(f"Sets of duplicates, each kept in one split: {len(division.duplicates)} ({out / DUPLICATES})")
    if skipped:
        print(f"Skipped, whole or in part: {len(skipped)} ({out / SKIPPED})", *commonest_reasons(skipped), sep="\n  ")
    for warning in _warnings(sets, division, unmarked):
        log.warning("warning: %s", warning)
    print(f"Check the labels in {out / SHEET}")


def _warnings(sets: list[LabelledSet], division: Division, unmarked: int) -> Iterable[str]:
    cases = [case for group in division.groups for case in group.cases]
    if unknown := sum(case.patient is None for case in cases):
        yield (
            f"no patient is known for {unknown} of {len(cases)} files, so one patient may be in several splits, "
            "which flatters accuracy; give --patient-pattern or --patient-table"
        )
    if unmarked:
        yield f"taken as normal, since their labels mark nothing: {unmarked} files; if they are not, give --empty skip"
    if division.leaks:
        yield (
            f"skipped, since the data set's own splits share patients or pictures: {len(division.leaks)} files; "
            "--resplit keeps them"
        )
    if conflicts := sum(len({frozenset(case.classes) for case in copies}) > 1 for copies in division.duplicates):
        yield f"sets of duplicates whose labels disagree: {conflicts}; see {DUPLICATES}"
    classes = {split: {n for g in division.groups if g.split == split for n in g.classes} for split in SPLITS}
    if classes["train"] and not classes["val"]:
        yield "there is no val.json with nodules, which training needs; add patients, or check that they differ in name"
    if classes["train"] and (untaught := (classes["val"] | classes["test"]) - classes["train"]):
        yield f"train.json has no {' or '.join(sorted(untaught))}, which training needs; give --resplit or --classes"
    if len({image.seriesuid is None for data in sets for image in data.images}) > 1:
        yield "CT slices are mixed with other pictures, and a model learns one kind; import each kind by itself"
