"""A detector's accuracy under each change, and how many of its answers the change turns."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.table import Column, Table

from models.processing import Detections
from realtime.detector import Detector
from trainer.accuracy.changes import CHANGES, UNCHANGED, Still
from trainer.accuracy.matching import labels_hit
from trainer.coco import LabelledImage, LabelledSet
from trainer.metrics import measure
from trainer.prediction import detect, map_images

COLUMNS = ("AP", "AP50", "lesions\nfound", "normal\nboxed", "answers\nchanged", "to\nwrong", "to\nright")


class _Trial(NamedTuple):
    """One picture under one change."""

    image: LabelledImage  # its boxes have moved with the change
    found: Detections


def table_of_changes(detector: Detector, data: LabelledSet) -> Table:
    by_image = map_images(lambda image: _try_changes(detector, image), data, detector)
    trials = {name: [each[name] for each in by_image] for name in CHANGES}
    before = _right_answers(trials[UNCHANGED], detector.bundle.card.thresholds.show)
    table = Table("", *(Column(name, justify="right") for name in COLUMNS), box=None, pad_edge=False)
    for name in CHANGES:
        table.add_row(name, *_row(data, trials[name], before, detector))
    return table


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
