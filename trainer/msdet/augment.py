"""CT augmentation, on patches at 1 mm a pixel."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from models.boxes import Floats, Pixels, box_centres, box_cxcywh_to_xyxy, box_sizes
from models.ct_processing import BLACK_HU, HU_PER_LEVEL
from realtime.ct.simulation import simulated_nodule
from trainer.sample import IGNORED

MIN_VISIBLE = 0.7  # a nodule that a patch's edge cuts down further than this is ignored
SOFT_TISSUE_LEVEL = (30 - BLACK_HU) / HU_PER_LEVEL
MAX_LUNG_LEVEL = (-400 - BLACK_HU) / HU_PER_LEVEL
SIMULATED_DIAMETERS_MM = (6, 60)
SPECK_STEP = 150


class Patch(NamedTuple):
    picture: Pixels
    lungs: Pixels  # 255 inside the lung mask
    boxes: Floats  # [n, 4]: x0, y0, x1, y1 in pixels
    labels: NDArray[np.int64]


def cut(whole: Patch, point: Floats, size: tuple[int, int], angle: float, zoom: float, rng: Generator) -> Patch:
    """A turned, zoomed and maybe mirrored patch that has `point` somewhere in it."""
    linear = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = linear * (rng.choice([-1, 1]), 1)
    # A whole shift: with a right angle and no zoom, the patch then stays as sharp as the slice.
    shift = (rng.uniform(0.15, 0.85, 2) * size - linear @ point).round()
    warp = np.column_stack([linear, shift + (linear.sum(1) - 1) / 2])  # OpenCV's pixels are whole at their centres
    picture = np.asarray(cv2.warpAffine(whole.picture, warp, size, flags=cv2.INTER_CUBIC), np.uint8)
    lungs = np.asarray(cv2.warpAffine(whole.lungs, warp, size, flags=cv2.INTER_NEAREST), np.uint8)

    centres = box_centres(whole.boxes) @ linear.T + shift
    sizes = np.sqrt(box_sizes(whole.boxes) ** 2 @ (linear**2).T)  # of the turned ellipse
    boxes = box_cxcywh_to_xyxy(np.hstack([centres, sizes]).astype(np.float32)).clip(0, size * 2).astype(np.float32)
    visible = box_sizes(boxes).prod(1) / sizes.prod(1)
    labels = np.where(visible < MIN_VISIBLE, IGNORED, whole.labels)
    return Patch(picture, lungs, boxes[visible > 0], labels[visible > 0])


def add_nodule(patch: Patch, label: int, rng: Generator) -> Patch:
    """A simulated solid, part-solid or ground-glass nodule or mass, where the patch has room in its lung."""
    smooth = cv2.medianBlur(patch.picture, 5)
    aerated = np.where((smooth > 0) & (smooth < MAX_LUNG_LEVEL), patch.lungs, 0)
    lung = cv2.morphologyEx(aerated, cv2.MORPH_CLOSE, np.ones((7, 7)))
    diameter = min(float(np.exp(rng.uniform(*np.log(SIMULATED_DIAMETERS_MM)))), 0.7 * min(lung.shape))
    edge = round(diameter / 2)
    places = np.argwhere(lung[edge:-edge, edge:-edge])
    if not len(places):
        return patch
    centre = places[rng.integers(len(places))] + edge + rng.random(2)
    near = tuple(slice(max(0, int(middle - diameter)), int(middle + diameter) + 1) for middle in centre)
    stretch = np.exp(rng.normal(0, 0.08, 2))
    offsets = (np.indices(lung.shape)[:, *near].transpose(1, 2, 0) - centre) * stretch
    opacity = simulated_nodule(offsets, diameter, rng) * (patch.lungs[near] > 0)
    x, y, width, height = cv2.boundingRect(shown := ((opacity > 0.5) & (lung[near] > 0)).view(np.uint8))
    box = np.array([[x, y, x + width, y + height]], np.float32) + (near[1].start, near[0].start) * 2
    overlaps = (np.minimum(patch.boxes[:, 2:], box[:, 2:]) + 4 > np.maximum(patch.boxes[:, :2], box[:, :2])).all(1)
    if shown.sum() < 0.45 * diameter**2 or overlaps.any():
        return patch

    noise = rng.standard_normal(opacity.shape)
    if rng.random() < 0.45:  # ground glass, through which vessels still show
        opacity *= rng.uniform(0.15, 0.5) * (1 + rng.uniform(0, 1.2) * cv2.GaussianBlur(noise, (0, 0), 1.5))
        if rng.random() < 0.35:
            core = simulated_nodule(offsets - rng.normal(0, diameter / 12, 2), diameter * rng.uniform(0.2, 0.6), rng)
            opacity = np.maximum(opacity, core * (opacity > 0.05))
    tissue = SOFT_TISSUE_LEVEL + rng.normal(0, 5) + rng.uniform(1, 6) * noise
    picture, under = patch.picture.copy(), patch.picture[near]
    filled = under + opacity * (tissue - under) * (under < SOFT_TISSUE_LEVEL + 15)  # bone stays
    picture[near] = filled.round().clip(0, 255)
    return Patch(picture, patch.lungs, np.vstack([patch.boxes, box], dtype=np.float32), np.append(patch.labels, label))


def retone(picture: Pixels, rng: Generator) -> Pixels:
    """Window, reconstruction kernel and dose. What is masked stays black."""
    x = picture.astype(np.float32)
    if rng.random() < 0.5:  # blur, or sharpen
        x += rng.uniform(-1, 1) * (cv2.GaussianBlur(x, (0, 0), rng.uniform(0.5, 1)) - x)
    if rng.random() < 0.4:
        x += rng.uniform(0, 7) * rng.standard_normal(x.shape, np.float32)
    lift = 50 if rng.random() < 0.08 else 0  # as in a viewer's lung window
    x = x * np.exp(rng.normal(0, 0.08)) + rng.normal(lift, 6)
    return np.where(picture > 0, x.round().clip(0, 255), 0).astype(np.uint8)


def salt_and_pepper(picture: Pixels, rng: Generator) -> Pixels:
    hit = (rng.random(picture.shape) < rng.uniform(0, 0.01)) & (picture > 0)
    return np.where(hit, np.where(picture < 128, 255, 0), picture).astype(np.uint8)


def without_specks(picture: Pixels) -> Pixels:
    """Undo an overflow that turns the blackest pixels white and the whitest black, as in LUNA16's published slices."""
    around = cv2.medianBlur(picture, 5).astype(int)
    mended = np.where((picture > 225) & (picture - around > SPECK_STEP), 1, picture)
    return np.where((picture < 30) & (around - picture > SPECK_STEP + 20), 255, mended).astype(np.uint8)
