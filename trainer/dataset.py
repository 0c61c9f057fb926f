"""Training batches. Each depends only on the seed and its place in the run, so resuming is exact."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset
from torchvision.ops import box_convert

from models.boxes import Floats, Pixels, box_sizes
from models.processing import Region, preprocess, to_grey
from realtime.scan_area import find_scan_area
from trainer import augment
from trainer.augment import IGNORED, Sample
from trainer.coco import LabelledImage
from trainer.config import TrainConfig

PADDING = -2


class Targets(NamedTuple):
    """A batch's boxes, padded to one length."""

    boxes_cxcywh: Tensor  # [N, M, 4]
    labels: Tensor  # [N, M]: a class, `len(classes)` for a nodule of unknown kind, IGNORED or PADDING

    @property
    def is_nodule(self) -> Tensor:
        return self.labels >= 0


def collate(samples: list[Sample]) -> tuple[Tensor, Targets]:
    # One row of padding each, so that a batch of normal pictures has the same shapes as any other.
    boxes = [torch.tensor([*s.boxes.tolist(), [0.0, 0.0, 1.0, 1.0]]) for s in samples]
    labels = [torch.tensor([*s.labels.tolist(), PADDING]) for s in samples]
    targets = Targets(
        pad_sequence([box_convert(b, "xyxy", "cxcywh") for b in boxes], True, padding_value=0.5),
        pad_sequence(labels, True, padding_value=PADDING),
    )
    return torch.from_numpy(np.stack([s.picture for s in samples]))[:, None], targets


def scan_area_of(image: LabelledImage) -> Region:
    pixels = image.read()
    return find_scan_area(pixels) or Region.whole(pixels)


class TrainingSet(Dataset[tuple[Tensor, Targets]]):
    """Labelled pictures, cropped to the scan area that inference would find. An item is one step's batch."""

    def __init__(self, images: list[LabelledImage], classes: list[str], config: TrainConfig) -> None:
        self.config = config
        self.images = images
        self.areas = [scan_area_of(image) for image in images]
        self.label_of = {name: label for label, name in enumerate(classes)}
        self.steps_per_epoch = -(-len(images) // config.batch_size)

    def nodule_sizes(self) -> Floats:
        """[nodules, (width, height)] as fractions of the network's input."""
        labelled = [self._boxes_and_labels(index) for index in range(len(self.images))]
        return np.concatenate([box_sizes(boxes[labels != IGNORED]) for boxes, labels in labelled])

    def plain_pictures(self, count: int) -> list[Pixels]:
        """Up to `count` pictures from all over the set, as inference would prepare them."""
        chosen = np.unique(np.linspace(0, len(self.images) - 1, count).astype(int))
        return [preprocess(self._scan(index), self.config.model.input_size) for index in chosen]

    def batches(self, first_epoch: int, workers: int) -> Iterator[tuple[Tensor, Targets]]:
        """Every batch from this epoch to the run's end. With no workers, the caller's thread makes them."""
        steps = range(first_epoch * self.steps_per_epoch, self.config.epochs * self.steps_per_epoch)
        context = "spawn" if workers else None  # OpenCV's threads do not survive a fork
        return iter(DataLoader(self, None, sampler=steps, num_workers=workers, multiprocessing_context=context))

    def __getitem__(self, step: int) -> tuple[Tensor, Targets]:
        epoch, place = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self.config.seed, epoch]).permutation(len(self.images))
        rng = np.random.default_rng([self.config.seed, epoch, 1 + place])  # a last 0 would repeat the order's seed
        plain = epoch >= self.config.epochs * (1 - self.config.augmentation.plain_ending)
        return collate([self._augmented(i, rng, plain) for i in np.array_split(order, self.steps_per_epoch)[place]])

    def _scan(self, index: int) -> Pixels:
        return to_grey(self.areas[index].crop(self.images[index].read()))

    def _boxes_and_labels(self, index: int) -> tuple[Floats, np.ndarray]:
        image, area = self.images[index], self.areas[index]
        boxes = ((image.boxes - area[:2] * 2) / (area.size * 2)).clip(0, 1).astype(np.float32)
        labels = np.array([self.label_of.get(name, len(self.label_of)) for name in image.names], np.int64)
        inside = box_sizes(boxes).prod(1) > 0
        return boxes[inside], np.where(image.ignored, IGNORED, labels)[inside]

    def _view(self, index: int, rng: Generator, width_share: float) -> Sample:
        odds = self.config.augmentation
        sample = Sample(self._scan(index), *self._boxes_and_labels(index))
        if rng.random() < odds.calipers:
            sample = augment.add_calipers(sample, rng)
        if rng.random() < odds.reframe:
            sample = augment.reframe(sample, rng, width_share)
        if rng.random() < 0.5:
            sample = augment.flip(sample)
        picture = preprocess(sample.picture, self.config.model.input_size)
        return sample._replace(picture=augment.retone(picture, rng) if rng.random() < odds.tone else picture)

    def _augmented(self, index: int, rng: Generator, plain: bool) -> Sample:
        if plain or rng.random() >= self.config.augmentation.side_by_side:
            return self._view(index, rng, 1.0)
        views = [self._view(i, rng, 0.7) for i in rng.permutation([index, int(rng.integers(len(self.images)))])]
        pair = augment.side_by_side(*views)
        return pair._replace(picture=preprocess(pair.picture, self.config.model.input_size))
