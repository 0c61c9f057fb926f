"""Ultrasound pictures for training, cropped to the scan area that inference would find."""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from models.boxes import Floats, box_sizes
from models.processing import preprocess, to_grey
from trainer.coco import LabelledImage
from trainer.config import PriorDetrRecipe
from trainer.dataset import TrainingSet
from trainer.prior_detr import augment
from trainer.sample import IGNORED, Sample

CACHED_SCANS = 1500
MAX_DETAIL = 2  # times the input's side: what the closest view can show


class UltrasoundSet(TrainingSet[PriorDetrRecipe]):
    def __init__(self, images: list[LabelledImage], classes: list[str], recipe: PriorDetrRecipe) -> None:
        super().__init__(images, classes, recipe)
        self.areas = [image.area(self.framing) for image in images]

    def nodule_sizes(self) -> Floats:
        """As fractions of the network's input."""
        labelled = [self.boxes_and_labels(index) for index in range(len(self.images))]
        return np.concatenate([box_sizes(boxes[labels != IGNORED]) for boxes, labels in labelled])

    def augmented(self, index: int, rng: Generator, epoch: int) -> Sample:
        odds = self.recipe.augmentation
        if epoch >= self.recipe.epochs * (1 - odds.plain_ending):
            return self._view(index, rng)
        another = int(rng.integers(len(self.images)))
        if rng.random() < odds.side_by_side:
            pair = augment.side_by_side(*(self._view(i, rng, 0.7) for i in rng.permutation([index, another])))
            return pair._replace(picture=preprocess(pair.picture, self.recipe.model.input_size))
        for mix, share in ((augment.splice, odds.splice), (augment.overlay, odds.overlay)):
            if rng.random() < share:
                return mix(self._view(index, rng), self._view(another, rng), rng)
        return self._view(index, rng)

    def boxes_and_labels(self, index: int) -> tuple[Floats, np.ndarray]:
        image, area = self.images[index], self.areas[index]
        boxes = ((image.boxes - area[:2] * 2) / (area.size * 2)).clip(0, 1).astype(np.float32)
        inside = box_sizes(boxes).prod(1) > 0
        return boxes[inside], self.labels_of(image)[inside]

    def _view(self, index: int, rng: Generator, width_share: float = 1.0) -> Sample:
        odds, sample = self.recipe.augmentation, _load(self, int(index))
        if rng.random() < odds.calipers:
            sample = augment.add_calipers(sample, rng)
        if odds.body_mark and rng.random() < odds.body_mark:
            sample = augment.add_body_mark(sample, rng)
        if rng.random() < odds.reframe:
            sample = augment.reframe(sample, rng, odds.view_range, width_share)
        if rng.random() < 0.5:
            sample = augment.flip(sample)
        sample = sample._replace(picture=preprocess(sample.picture, self.recipe.model.input_size))
        if rng.random() < odds.deform:
            sample = augment.deform(sample, rng)
        if rng.random() < odds.tone:
            sample = sample._replace(picture=augment.retone(sample.picture, rng, odds.tone_strength))
        return sample


@functools.lru_cache(CACHED_SCANS)
def _load(data: UltrasoundSet, index: int) -> Sample:
    scan = to_grey(data.areas[index].crop(data.images[index].read()))
    scale = min(1, MAX_DETAIL * data.recipe.model.input_size / max(scan.shape))
    shrunk = cv2.resize(scan, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Sample(np.asarray(shrunk), *data.boxes_and_labels(index))
