"""Ultrasound pictures for training, cropped to the scan area that inference would find."""

import numpy as np
from numpy.random import Generator

from models.boxes import Floats, Pixels, box_sizes
from models.processing import preprocess, to_grey
from trainer.coco import LabelledImage
from trainer.config import PriorDetrRecipe
from trainer.dataset import TrainingSet
from trainer.prior_detr import augment
from trainer.sample import IGNORED, Sample


class UltrasoundSet(TrainingSet[PriorDetrRecipe]):
    def __init__(self, images: list[LabelledImage], classes: list[str], recipe: PriorDetrRecipe) -> None:
        super().__init__(images, classes, recipe)
        self.areas = [image.area(self.framing) for image in images]

    def nodule_sizes(self) -> Floats:
        """As fractions of the network's input."""
        labelled = [self._boxes_and_labels(index) for index in range(len(self.images))]
        return np.concatenate([box_sizes(boxes[labels != IGNORED]) for boxes, labels in labelled])

    def augmented(self, index: int, rng: Generator, epoch: int) -> Sample:
        plain = epoch >= self.recipe.epochs * (1 - self.recipe.augmentation.plain_ending)
        if plain or rng.random() >= self.recipe.augmentation.side_by_side:
            return self._view(index, rng, 1.0)
        views = [self._view(i, rng, 0.7) for i in rng.permutation([index, int(rng.integers(len(self.images)))])]
        pair = augment.side_by_side(*views)
        return pair._replace(picture=preprocess(pair.picture, self.recipe.model.input_size))

    def _scan(self, index: int) -> Pixels:
        return to_grey(self.areas[index].crop(self.images[index].read()))

    def _boxes_and_labels(self, index: int) -> tuple[Floats, np.ndarray]:
        image, area = self.images[index], self.areas[index]
        boxes = ((image.boxes - area[:2] * 2) / (area.size * 2)).clip(0, 1).astype(np.float32)
        inside = box_sizes(boxes).prod(1) > 0
        return boxes[inside], self.labels_of(image)[inside]

    def _view(self, index: int, rng: Generator, width_share: float) -> Sample:
        odds = self.recipe.augmentation
        sample = Sample(self._scan(index), *self._boxes_and_labels(index))
        if rng.random() < odds.calipers:
            sample = augment.add_calipers(sample, rng)
        if rng.random() < odds.reframe:
            sample = augment.reframe(sample, rng, width_share)
        if rng.random() < 0.5:
            sample = augment.flip(sample)
        picture = preprocess(sample.picture, self.recipe.model.input_size)
        return sample._replace(picture=augment.retone(picture, rng) if rng.random() < odds.tone else picture)
