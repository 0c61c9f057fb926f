"""A model's mistakes on its training slices, for the next model to see more often."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from models.boxes import box_centres, points_in_boxes
from models.processing import Detections
from trainer.coco import LabelledImage

NEAR_MM = 2.0
MIN_FALSE_SCORE, MIN_FOUND_SCORE = 0.4, 0.6
MAX_FALSE_POSITIVES = 2  # a slice; more would crowd out its nodule


def with_mistakes(images: list[LabelledImage], found: list[Detections]) -> Iterator[LabelledImage]:
    """False positives become hard negatives, and a slice whose nodule was missed comes twice."""
    for image, detections in zip(images, found, strict=True):
        centres = box_centres(detections.boxes)
        hits = points_in_boxes(centres, image.boxes, NEAR_MM / (image.pixel_mm or 1))
        false = centres[~hits.any(1) & (detections.scores > MIN_FALSE_SCORE)][:MAX_FALSE_POSITIVES]
        is_missed = ~hits[detections.scores >= MIN_FOUND_SCORE].any(0) & ~image.ignored
        yield from [replace(image, hard_negatives=np.vstack([image.hard_negatives, false]))] * (1 + is_missed.any())
