"""The training, validation and test splits of the data folders."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from models.card import ModelCard
from models.errors import UserError
from models.prior_detr.config import SHAPE_COMPONENTS
from trainer.coco import LabelledImage, LabelledSet, class_names, read_coco
from trainer.metrics import nodule_count, scored_names
from trainer.prediction import without_training_patients


@dataclass(frozen=True)
class Splits:
    train: list[LabelledSet]
    validation: list[LabelledSet]  # chooses the epoch, the thresholds and the precision
    test: list[LabelledSet]  # only reported, once everything is chosen
    classes: list[str]

    @property
    def training_images(self) -> list[LabelledImage]:
        return [image for data in self.train for image in data.images]

    def fingerprint(self) -> str:
        """Changes with the labels that training uses, but not with where the folder lies."""
        labels = [
            (i.path.name, i.boxes.tolist(), i.names, i.ignored.tolist())
            for s in self.train + self.validation
            for i in s.images
        ]
        return hashlib.sha256(ascii(labels).encode()).hexdigest()


def read_splits(folders: list[Path], parent: ModelCard | None = None) -> Splits:
    """Each folder holds train.json, and may hold val.json and test*.json. `parent` is being fine-tuned."""
    train = [read_coco(folder / "train.json") for folder in folders]
    validation, test = (
        [read_coco(path) for folder in folders for path in sorted(folder.glob(pattern))]
        for pattern in ("val.json", "test*.json")
    )
    if parent:
        validation, test = ([without_training_patients(data, parent) for data in sets] for sets in (validation, test))
    splits = Splits(train, validation, test, class_names(train))
    if len({data.name for data in train}) < len(train):
        raise UserError("two --data folders have the same name, which the model card goes by; rename one")
    if not sum(map(nodule_count, validation)):
        raise UserError("no --data folder has a val.json with nodules, on which to choose thresholds; add one")
    if sum(map(nodule_count, train)) < SHAPE_COMPONENTS:
        raise UserError(f"a model needs {SHAPE_COMPONENTS} or more training nodules; label more")
    for held_out in validation + test:
        scored_names(held_out, splits.classes)  # refuses an unknown class now, not after training
        for trained_on in train:
            siblings = trained_on.path.parent == held_out.path.parent
            if shared := _identities(trained_on, siblings) & _identities(held_out, siblings):
                raise UserError(f"{min(shared)} is in both {trained_on.path} and {held_out.path}; keep it in one")
    return splits


def _identities(data: LabelledSet, with_groups: bool) -> set[str]:
    """A group means something only within its folder; a CT series is the same anywhere."""
    groups = {f"group {i.group}" for i in data.images if with_groups and i.group is not None}
    return {str(i.path) for i in data.images} | {f"series {i.seriesuid}" for i in data.images if i.seriesuid} | groups
