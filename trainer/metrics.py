"""COCO's average precision, through pycocotools, and what a score threshold finds and misses."""

import contextlib
import io
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from models.boxes import Floats, box_centres, box_iou, box_sizes
from models.card import ANY_NODULE, Accuracy, Thresholds
from models.errors import UserError
from models.processing import Detections
from trainer.coco import LabelledSet

HIT_IOU = 0.5
FALSE_POSITIVES_PER_SLICE = 0.5
Record = dict[str, Any]


def coco_results(data: LabelledSet, found: list[Detections], classes: list[str]) -> list[Record]:
    """Detections as COCO results, in the file's own ids. Classes match by name."""
    return [
        {"image_id": image.id, "category_id": data.category_ids[name], "bbox": _xywh(box), "score": float(score)}
        for image, detections in zip(data.images, found, strict=True)
        for name in scored_names(data, classes)
        for box, score in zip(detections.boxes, _class_scores(detections, name, classes), strict=True)
    ]


def measure(
    data: LabelledSet, found: list[Detections], classes: list[str], threshold: float, is_ct: bool = False
) -> Accuracy:
    names = scored_names(data, classes)
    by_class = _precision_table(data, found, classes, names)
    any_class = by_class if names == [ANY_NODULE] else _precision_table(data, found, classes, [ANY_NODULE])
    scores, hits = scored_hits(data, found)
    normal = [d for image, d in zip(data.images, found, strict=True) if not image.names]
    return Accuracy(
        images=len(data.images),
        ap=_mean(by_class),
        ap50=_mean(by_class[0]),
        ap75=_mean(by_class[5]),
        ap50_by_class={name: _mean(by_class[0, :, k]) for k, name in enumerate(names)},
        ap50_any_class=_mean(any_class[0]),
        precision=_mean(hits[scores >= threshold]),
        recall=_mean(np.arange(nodule_count(data)) < hits[scores >= threshold].sum()),
        normal_images_boxed=_mean(np.array([(d.scores >= threshold).any() for d in normal])),
        hit_rate=hit_rate(data, found) if is_ct else None,
    )


def hit_rate(data: LabelledSet, found: list[Detections]) -> float | None:
    """The share of nodules hit at `FALSE_POSITIVES_PER_SLICE`, by LUNA16's rule.

    A hit has its centre within the nodule's radius. Further hits, and those on ignored regions, count neither way.
    """
    best_scores, false_scores = [], []
    for image, detections in zip(data.images, found, strict=True):
        distances = np.linalg.norm(box_centres(detections.boxes)[:, None] - box_centres(image.boxes), axis=-1)
        hits = distances < box_sizes(image.boxes).mean(1) / 2
        best_scores.append((hits * detections.scores[:, None]).max(0, initial=0)[~image.ignored])
        false_scores.append(detections.scores[~hits.any(1)])
    beyond = np.sort(np.concatenate(false_scores))[::-1][int(FALSE_POSITIVES_PER_SLICE * len(found)) :]
    return _mean(np.concatenate(best_scores) > beyond.max(initial=0))


def nodule_count(data: LabelledSet) -> int:
    return sum(int((~image.ignored).sum()) for image in data.images)


def scored_hits(data: LabelledSet, found: list[Detections]) -> tuple[Floats, Floats]:
    """Each detection's score, and 1 if it is the first on a nodule of any class, else 0."""
    rows = []
    for image, detections in zip(data.images, found, strict=True):
        free = ~image.ignored
        for score, ious in zip(detections.scores, box_iou(detections.boxes, image.boxes), strict=True):
            if (ious[free] >= HIT_IOU).any():
                free[np.argmax(ious * free)] = False
                rows.append((score, 1))
            elif not (ious[image.ignored] >= HIT_IOU).any():
                rows.append((score, 0))
    scores, hits = np.array(rows, np.float32).reshape(-1, 2).T
    return scores, hits


def choose_thresholds(results: list[tuple[LabelledSet, list[Detections]]]) -> Thresholds:
    """Over the pooled sets: show at the best F1, and keep following at the best F2, which favours recall."""
    scores, hits = np.hstack([scored_hits(data, found) for data, found in results])
    nodules = sum(nodule_count(data) for data, _ in results)
    candidates = np.arange(5, 96) / 100
    shown = scores >= candidates[:, None]

    def best(beta: float) -> float:
        f_score = (1 + beta**2) * (shown @ hits) / (shown.sum(1) + beta**2 * nodules)
        # The curve is jagged on a few hundred pictures, so take the middle of its plateau.
        return round(float(np.median(candidates[f_score >= f_score.max() - 0.01])), 2)

    return Thresholds(show=best(1), keep=min(best(1), best(2)))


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


def _precision_table(data: LabelledSet, found: list[Detections], classes: list[str], names: list[str]) -> Floats:
    """[IoU thresholds, recall levels, names], with -1 where a class has no nodules."""
    truth, results = [], []
    for index, (image, detections) in enumerate(zip(data.images, found, strict=True)):
        for category, name in enumerate(names):
            for box, label, ignored in zip(image.boxes, image.names, image.ignored, strict=True):
                if label == name or names == [ANY_NODULE]:
                    truth.append(_record(index, category, box) | {"iscrowd": int(ignored)})
            for box, score in zip(detections.boxes, _class_scores(detections, name, classes), strict=True):
                results.append(_record(index, category, box) | {"score": float(score)})

    def indexed(annotations: list[Record]) -> COCO:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": index} for index in range(len(data.images))],
            "categories": [{"id": category} for category in range(len(names))],
            "annotations": [record | {"id": number} for number, record in enumerate(annotations, 1)],
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(indexed(truth), indexed(results), "bbox")
        evaluation.params.areaRng, evaluation.params.maxDets = evaluation.params.areaRng[:1], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, 0]


def _record(image: int, category: int, box: Floats) -> Record:
    return {"image_id": image, "category_id": category, "bbox": _xywh(box), "area": float(box_sizes(box).prod())}


def _xywh(box: Floats) -> list[float]:
    return [*box[:2].tolist(), *box_sizes(box).tolist()]


def _mean(values: np.ndarray) -> float | None:
    defined = values[values >= 0]
    return round(float(defined.mean()), 4) if defined.size else None


def mean_ap(accuracies: list[Accuracy]) -> float:
    """One figure for several sets, each weighted by its number of pictures."""
    return float(np.average([a.ap or 0.0 for a in accuracies], weights=[a.images for a in accuracies]))
