"""Mosaics of patches from CT slices. A whole slice is mostly empty lung, so patches teach far more for their cost."""

import functools
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from models.boxes import Floats, Pixels, box_centres, box_sizes
from models.ct_processing import at_one_millimetre, from_window
from models.processing import to_grey
from realtime.ct.lungs import NoLungsError, find_lungs
from realtime.ct.volume import Volume
from trainer.coco import LabelledImage
from trainer.config import MsDetRecipe, SliceAugmentationConfig
from trainer.dataset import TrainingSet
from trainer.msdet import augment
from trainer.msdet.augment import Patch
from trainer.sample import IGNORED, Sample

CACHED_SLICES = 2500
ANCHOR_SAMPLES = 200
PLAIN_ODDS = 0.4
MIN_ENLARGED_MM, MAX_ENLARGED_MM = 12, 60


class _Slice(NamedTuple):
    whole: Patch
    mended: Pixels
    aims: Floats  # [n, (x, y)]
    anywhere: Floats  # [n, (x, y)]: a grid over the lungs


class SliceSet(TrainingSet[MsDetRecipe]):
    def nodule_sizes(self) -> Floats:
        """In pixels, after augmentation: only that makes masses."""
        samples = self.some_samples(ANCHOR_SAMPLES)
        return np.concatenate([box_sizes(s.boxes[s.labels != IGNORED]) * len(s.picture) for s in samples])

    def augmented(self, index: int, rng: Generator, epoch: int) -> Sample:
        odds = self.recipe.augmentation
        if epoch >= self.recipe.epochs * (1 - odds.plain_ending):
            odds = replace(
                odds, **{name: getattr(odds, name) * PLAIN_ODDS for name in ("reframe", "tone", "mend_specks")}
            )
        side = odds.mosaic_size
        x, y = (rng.uniform(0.3, 0.7, 2) * side).astype(int).tolist()
        places = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        indices = rng.permutation([index, *rng.integers(len(self.images), size=3)])
        picture, boxes, labels = np.empty((side, side), np.uint8), [], []
        for chosen, (x0, y0, x1, y1) in zip(indices, places, strict=True):
            patch = self._patch(_load(self, int(chosen)), (x1 - x0, y1 - y0), odds, rng)
            picture[y0:y1, x0:x1] = patch.picture
            boxes.append((patch.boxes + np.array([x0, y0] * 2, np.float32)) / side)
            labels.append(patch.labels)
        return Sample(picture, np.vstack(boxes), np.hstack(labels))

    def _patch(self, source: _Slice, size: tuple[int, int], odds: SliceAugmentationConfig, rng: Generator) -> Patch:
        whole = source.whole
        if rng.random() < odds.mend_specks:
            whole = whole._replace(picture=source.mended)
        points = source.aims if len(source.aims) and rng.random() < odds.aimed else source.anywhere
        angle, zoom = int(rng.integers(4)) * np.pi / 2, 1.0
        if rng.random() < odds.reframe:
            angle, zoom = rng.uniform(0, 2 * np.pi), np.exp(rng.normal(0, 0.13))
        largest_mm = float(box_sizes(whole.boxes[whole.labels != IGNORED]).max(initial=0))
        if largest_mm >= MIN_ENLARGED_MM and rng.random() < odds.enlarge:
            zoom = max(1, min(rng.uniform(1.4, 3), MAX_ENLARGED_MM / largest_mm))
        patch = augment.cut(whole, points[rng.integers(len(points))], size, angle, zoom, rng)
        if rng.random() < odds.simulated_nodule:
            patch = augment.add_nodule(patch, len(self.classes), rng)
        picture = patch.picture & patch.lungs if rng.random() < odds.lung_mask else patch.picture
        if rng.random() < odds.tone:
            picture = augment.retone(picture, rng)
        if rng.random() < odds.salt_and_pepper:
            picture = augment.salt_and_pepper(picture, rng)
        return patch._replace(picture=picture)


@functools.lru_cache(CACHED_SLICES)
def _load(data: SliceSet, index: int) -> _Slice:
    image: LabelledImage = data.images[index]
    picture = at_one_millimetre(to_grey(image.read()), image.pixel_size or (1.0, 1.0))
    scale = np.divide(picture.shape[::-1], image.size, dtype=np.float32)
    boxes, mended = image.boxes * np.tile(scale, 2), augment.without_specks(picture)
    nodules = box_centres(boxes[~image.ignored])
    lungs = _lung_mask(mended, nodules)
    anywhere = np.argwhere((lungs & mended)[::4, ::4])[:, ::-1] * 4
    return _Slice(
        Patch(picture, lungs, boxes, data.labels_of(image)),
        mended,
        np.vstack([nodules, image.hard_negatives * scale]),
        (anywhere if len(anywhere) else np.zeros((1, 2))).astype(np.float32),
    )


def _lung_mask(picture: Pixels, nodules: Floats) -> Pixels:
    """What a scan's preparation would keep of this slice; or all of it, if that would lose a nodule."""
    everything = np.full_like(picture, 255)
    try:
        mask = find_lungs(Volume(from_window(picture)[None], np.zeros((1, 3)), np.eye(2, 3))).mask(0)
    except NoLungsError:
        return everything
    columns, rows = nodules.clip(0, np.subtract(picture.shape[::-1], 1)).astype(int).T
    return mask if mask[rows, columns].all() else everything
