"""COCO's average precision, and what a score threshold finds and misses."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from models.boxes import Floats
from models.card import ANY_NODULE, Accuracy
from models.errors import UserError
from models.processing import Detections
from trainer.accuracy.bootstrap import Copies, share
from trainer.accuracy.curves import HitRate, PrecisionRecall
from trainer.accuracy.matching import FALSE, SIZES, Matches, box_xywh, match_set
from trainer.coco import LabelledSet

HIT_IOU = 0.5
AT_50, AT_75 = 0, 5  # places in matching.IOUS
ANY_CLASS = "any class"


class Counts(NamedTuple):
    """Of any class, at the threshold."""

    lesions: int
    lesions_found: int
    false_boxes: int
    normal_images: int
    normal_images_boxed: int


class Scoring:
    """A set's detections, matched once. `copies` says how often each image counts."""

    def __init__(
        self, data: LabelledSet, found: list[Detections], classes: list[str], threshold: float, is_ct: bool = False
    ) -> None:
        self.once: Copies = np.ones(len(data.images), np.int64)
        any_class, names = match_any_class(data, found), scored_names(data, classes)

        def curves_by_size(name: str) -> dict[str, PrecisionRecall]:
            scores = [_class_scores(detections, name, classes) for detections in found]
            matches = any_class if names == [ANY_NODULE] else match_set(data, found, scores, name)
            return {size: PrecisionRecall(matches, size) for size in SIZES}

        self._curves = {name: curves_by_size(name) for name in names}
        self._any_class = None if names == [ANY_NODULE] else PrecisionRecall(any_class)
        self._counts = _counts_by_image(data, any_class, threshold)
        self._hit_rate = HitRate(data, found) if is_ct else None

    def counts(self, copies: Copies) -> Counts:
        return Counts(*(self._counts @ copies).tolist())

    def curves(self, copies: Copies) -> dict[str, np.ndarray]:
        """Precision [IOUS, RECALLS] of each class that has nodules and, where classes are told apart, of ANY_CLASS."""
        curves = {name: by_size["all"].precision(copies) for name, by_size in self._curves.items()}
        curves[ANY_CLASS] = self._any_class.precision(copies) if self._any_class else None
        return {name: curve for name, curve in curves.items() if curve is not None}

    def accuracy(self, copies: Copies) -> Accuracy:
        curves, counts = self.curves(copies), self.counts(copies)
        by_class, boxes = [curves.get(name) for name in self._curves], counts.lesions_found + counts.false_boxes
        return Accuracy(
            images=int(copies.sum()),
            ap=_mean(by_class),
            ap50=_mean(by_class, AT_50),
            ap75=_mean(by_class, AT_75),
            ap_by_size={
                size: _mean(by_size[size].precision(copies) for by_size in self._curves.values())
                for size in SIZES
                if size != "all"
            },
            ap50_by_class={name: _mean([curves.get(name)], AT_50) for name in self._curves},
            ap50_any_class=_mean([curves.get(ANY_CLASS if self._any_class else ANY_NODULE)], AT_50),
            precision=share(counts.lesions_found, boxes),
            recall=share(counts.lesions_found, counts.lesions),
            f1=share(2 * counts.lesions_found, boxes + counts.lesions) if counts.lesions else None,
            normal_images_boxed=share(counts.normal_images_boxed, counts.normal_images),
            hit_rate=self._hit_rate(copies) if self._hit_rate else None,
        )


def measure(
    data: LabelledSet, found: list[Detections], classes: list[str], threshold: float, is_ct: bool = False
) -> Accuracy:
    scoring = Scoring(data, found, classes, threshold, is_ct)
    return scoring.accuracy(scoring.once)


def named_figures(accuracy: Accuracy) -> dict[str, float | None]:
    """Under the names that tables and files give them."""
    return {
        "AP": accuracy.ap,
        "AP50": accuracy.ap50,
        "AP75": accuracy.ap75,
        **{f"AP, {size}": value for size, value in accuracy.ap_by_size.items()},
        **{f"AP50, {name}": value for name, value in accuracy.ap50_by_class.items()},
        f"AP50, {ANY_CLASS}": accuracy.ap50_any_class,
        "precision": accuracy.precision,
        "recall": accuracy.recall,
        "F1": accuracy.f1,
        "normal images boxed": accuracy.normal_images_boxed,
        "hit rate": accuracy.hit_rate,
    }


def mean_ap(accuracies: list[Accuracy]) -> float:
    """One figure for several sets, each weighted by its number of pictures."""
    return float(np.average([a.ap or 0.0 for a in accuracies], weights=[a.images for a in accuracies]))


def coco_results(data: LabelledSet, found: list[Detections], classes: list[str]) -> list[dict[str, Any]]:
    """Detections as COCO results, in the file's own ids. Classes match by name."""
    names = scored_names(data, classes)
    return [
        {"image_id": image.id, "category_id": data.category_ids[name], "bbox": box, "score": float(score)}
        for image, detections in zip(data.images, found, strict=True)
        for name in names
        for box, score in zip(
            box_xywh(detections.boxes).tolist(), _class_scores(detections, name, classes), strict=True
        )
    ]


def nodule_count(data: LabelledSet) -> int:
    return sum(int((~image.ignored).sum()) for image in data.images)


def scored_names(data: LabelledSet, classes: list[str]) -> list[str]:
    names = data.labelled_names
    unknown = [name for name in names if name not in (*classes, ANY_NODULE)]
    if unknown and classes != [ANY_NODULE]:
        known = ", ".join((*classes, ANY_NODULE))
        raise UserError(f"{data.path}: the model has no class {unknown[0]!r}; name each category one of {known}")
    return names or [name for name in data.category_ids if name in (*classes, ANY_NODULE)]


def _class_scores(detections: Detections, name: str, classes: list[str]) -> Floats:
    if name not in classes or not len(detections):
        return detections.scores
    return detections.scores * detections.class_probabilities[:, classes.index(name)]


def match_any_class(data: LabelledSet, found: list[Detections]) -> Matches:
    return match_set(data, found, [detections.scores for detections in found])


def _counts_by_image(data: LabelledSet, matches: Matches, threshold: float) -> np.ndarray:
    """[the fields of Counts, images]"""
    outcomes, shown = matches.outcomes[0, AT_50], matches.scores >= threshold
    hits, false = (
        np.bincount(matches.images[shown & chosen], minlength=len(data.images))
        for chosen in (outcomes >= 0, outcomes == FALSE)
    )
    normal = np.array([not image.names for image in data.images])
    return np.stack([matches.nodules[0], hits, false, normal, normal & (false > 0)])


def _mean(curves: Iterable[np.ndarray | None], iou: int | slice = slice(None)) -> float | None:
    """The area under these classes' curves, without the classes that have no nodules."""
    areas = [curve[iou].mean() for curve in curves if curve is not None]
    return share(sum(areas), len(areas))
