"""Training batches. Each depends only on the seed and its place in the run, so resuming is exact."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset
from torchvision.ops import box_convert

from models.boxes import Floats, Pixels
from realtime.framing import Framing
from trainer.coco import LabelledImage
from trainer.config import Recipe
from trainer.sample import IGNORED, Sample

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


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(1)  # the workers fill the cores already


class TrainingSet[R: Recipe](Dataset[tuple[Tensor, Targets]], ABC):
    """An item is one step's batch, or this process's share of it."""

    def __init__(self, images: list[LabelledImage], classes: list[str], recipe: R) -> None:
        self.images, self.classes, self.recipe = images, classes, recipe
        self.framing = Framing(recipe.model)
        self.steps_per_epoch = -(-len(images) // recipe.batch_size)
        self.process, self.processes = 0, 1

    @abstractmethod
    def nodule_sizes(self) -> Floats:
        """[nodules, (width, height)], for the network's priors."""

    @abstractmethod
    def augmented(self, index: int, rng: Generator, epoch: int) -> Sample: ...

    def plain_pictures(self, count: int) -> list[Pixels]:
        """Up to `count` pictures from all over the set, as inference would prepare them."""
        chosen = [self.images[index] for index in np.unique(np.linspace(0, len(self.images) - 1, count).astype(int))]
        return [self.framing.prepare(image.read(), image.area(self.framing), image.pixel_size) for image in chosen]

    def some_samples(self, count: int) -> list[Sample]:
        """Augmented, and the same in every process."""
        rng = np.random.default_rng(self.recipe.seed)
        return [self.augmented(index, rng, 0) for index in rng.integers(len(self.images), size=count)]

    def batches(self, first_epoch: int, workers: int) -> Iterator[tuple[Tensor, Targets]]:
        """Every batch from this epoch to the run's end. With no workers, the caller's thread makes them."""
        steps = range(first_epoch * self.steps_per_epoch, self.recipe.epochs * self.steps_per_epoch)
        context = "spawn" if workers else None  # OpenCV's threads do not survive a fork
        loader = DataLoader(
            self, None, sampler=steps, num_workers=workers, multiprocessing_context=context, worker_init_fn=_one_thread
        )
        return iter(loader)

    def __getitem__(self, step: int) -> tuple[Tensor, Targets]:
        epoch, place = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(len(self.images))
        batch = np.array_split(order, self.steps_per_epoch)[place]
        share = np.resize(batch, max(len(batch), self.processes))[self.process :: self.processes]  # never empty
        # Last zeros do not change a seed, so place 0 would repeat the order's.
        rng = np.random.default_rng([self.recipe.seed, epoch, 1 + place, self.process])
        return collate([self.augmented(index, rng, epoch) for index in share])

    def labels_of(self, image: LabelledImage) -> NDArray[np.int64]:
        known = [self.classes.index(name) if name in self.classes else len(self.classes) for name in image.names]
        return np.where(image.ignored, IGNORED, np.array(known, np.int64))
