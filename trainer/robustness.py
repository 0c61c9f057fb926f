"""python -m trainer.robustness"""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.table import Column, Table

from models.bundle import open_bundle
from models.card import Precision
from models.command_line import run_command
from models.errors import UserError
from models.processing import Detections
from realtime.detector import Detector, load_detector
from realtime.framing import Framing
from trainer.accuracy.changes import CHANGES, UNCHANGED, Still
from trainer.accuracy.matching import labels_hit
from trainer.coco import LabelledImage, LabelledSet, read_coco
from trainer.metrics import measure, nodule_count, scored_names
from trainer.prediction import detect, map_images

COLUMNS = ("AP", "AP50", "lesions\nfound", "normal\nboxed", "answers\nchanged", "to\nwrong", "to\nright")


class _Trial(NamedTuple):
    """One picture under one change."""

    image: LabelledImage  # its boxes have moved with the change
    found: Detections


def main(*, model: str, data: Path, backend: str = "auto", precision: Precision | None = None) -> None:
    """Measure how an ultrasound model's answers change with gain, contrast, depth, aspect, tint, JPEG and calipers.

    Args:
        model: A shipped model's name, or a bundle's folder.
        data: A COCO annotation file, with the pictures beside it.
        backend: As for trainer.evaluate.
        precision: As for trainer.evaluate.
    """
    labelled, card = read_coco(data), open_bundle(model).card
    if Framing(card.architecture).is_ct:
        raise UserError(f"{model} is a CT model, and these changes are an ultrasound scanner's; use trainer.evaluate")
    scored_names(labelled, card.classes)  # refuses an unknown class now, not after the last picture
    detector = load_detector(model, backend, precision)
    by_image = map_images(lambda image: _try_changes(detector, image), labelled, detector)
    trials = {name: [each[name] for each in by_image] for name in CHANGES}
    before = _right_answers(trials[UNCHANGED], card.thresholds.show)
    table = Table("", *(Column(name, justify="right") for name in COLUMNS), box=None, pad_edge=False)
    for name in CHANGES:
        table.add_row(name, *_row(labelled, trials[name], before, detector))
    lesions = nodule_count(labelled)
    print(f"{labelled.name}: {detector.bundle.name} on {detector.backend.name} in {detector.backend.precision}")
    print(
        f"{lesions} lesions and {len(before) - lesions} normal images, at {card.thresholds.show}; changes simulated\n"
    )
    Console().print(table)


def _try_changes(detector: Detector, image: LabelledImage) -> dict[str, _Trial]:
    original = Still(image.read(), image.boxes, image.area(detector.framing))

    def trial(name: str) -> _Trial:
        still = CHANGES[name](original)
        return _Trial(
            dataclasses.replace(image, boxes=still.boxes), detect(detector, still.pixels, image, f" ({name})")
        )

    return {name: trial(name) for name in CHANGES}


def _right_answers(trials: list[_Trial], threshold: float) -> NDArray[np.bool_]:
    """Whether each lesion is found, and each normal image left without a box."""
    answers: list[bool] = []
    for image, found in trials:
        shown = found[found.scores >= threshold]
        answers += np.isin(np.flatnonzero(~image.ignored), labels_hit(image, shown)).tolist()
        answers += [] if image.names else [not len(shown)]
    return np.array(answers, bool)


def _row(data: LabelledSet, trials: list[_Trial], before: NDArray[np.bool_], detector: Detector) -> list[str]:
    card, changed = detector.bundle.card, dataclasses.replace(data, images=[trial.image for trial in trials])
    accuracy = measure(changed, [trial.found for trial in trials], card.classes, card.thresholds.show)
    after = _right_answers(trials, card.thresholds.show)
    figures = [
        (accuracy.ap, ".3f"),
        (accuracy.ap50, ".3f"),
        (accuracy.recall, ".1%"),
        (accuracy.normal_images_boxed, ".1%"),
        ((before != after).mean() if before.size else None, ".1%"),
        ((before & ~after).sum(), "d"),
        ((after & ~before).sum(), "d"),
    ]
    return ["-" if value is None else format(value, style) for value, style in figures]


if __name__ == "__main__":
    run_command(main)
