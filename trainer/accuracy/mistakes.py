"""What a model gets wrong at its threshold, sorted into kinds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from models.boxes import Floats, box_iou
from models.processing import Detections
from trainer.accuracy.matching import FALSE, box_xywh, labels_hit
from trainer.coco import LabelledImage, LabelledSet

Kind = Literal["miss", "false positive", "poor box", "wrong class"]
KINDS: tuple[Kind, ...] = get_args(Kind)
TOUCHING_IOU = 0.1  # a box that overlaps a lesion less than this is not an attempt at it


@dataclass(frozen=True)
class Mistake:
    kind: Kind
    image: LabelledImage
    shown: Detections  # everything that is shown on the image
    box: Floats  # the lesion's; for a false positive, its own
    gravity: float  # orders the mistakes of one kind
    remark: str

    def record(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "image_id": self.image.id,
            "file": str(self.image.path),
            "bbox": box_xywh(self.box).round(1).tolist(),
            "remark": self.remark,
        }


def find_mistakes(data: LabelledSet, found: list[Detections], classes: list[str], threshold: float) -> list[Mistake]:
    """By kind, the worst first."""
    mistakes = [
        mistake
        for image, detections in zip(data.images, found, strict=True)
        for mistake in _mistakes_in(image, detections, classes, threshold)
    ]
    return sorted(mistakes, key=lambda mistake: (KINDS.index(mistake.kind), -mistake.gravity))


def _mistakes_in(image: LabelledImage, found: Detections, classes: list[str], threshold: float) -> Iterator[Mistake]:
    def mistake(kind: Kind, box: Floats, gravity: float, remark: str) -> Mistake:
        return Mistake(kind, image, shown, box, float(gravity), remark)

    hit, is_shown = labels_hit(image, found), found.scores >= threshold
    shown, false = found[is_shown], is_shown & (hit == FALSE)
    for lesion in np.flatnonzero(~image.ignored):
        box, name, finder = image.boxes[lesion], image.names[lesion], found[hit == lesion]
        score, overlaps = finder.scores.max(initial=0), box_iou(found.boxes, box[None])[:, 0] * false
        if score >= threshold:
            probabilities = finder.class_probabilities[0]
            if name in classes and (called := classes[probabilities.argmax()]) != name:
                yield mistake("wrong class", box, probabilities.max(), f"{name} as {called} {probabilities.max():.2f}")
        elif overlaps.max(initial=0) >= TOUCHING_IOU:
            false[attempt := overlaps.argmax()] = False
            remark = f"IoU {overlaps[attempt]:.2f}, score {found.scores[attempt]:.2f}"
            yield mistake("poor box", box, found.scores[attempt] * (1 - overlaps[attempt]), remark)
        else:
            yield mistake(
                "miss", box, -float(score), f"best score {score:.2f}" if score else "no box fits, at any score"
            )
    for box, score in zip(found.boxes[false], found.scores[false], strict=True):
        yield mistake("false positive", box, score, f"score {score:.2f}" + ", on a normal image" * (not image.names))
