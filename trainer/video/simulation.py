"""A simulated sweep made of stills: the probe pans over normal tissue, which fades into a lesion and out again."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from models.boxes import Floats, Pixels, box_sizes
from models.processing import Region, resample, to_grey
from realtime.scanner.scan_area import find_scan_area
from trainer.coco import LabelledImage
from trainer.video.labels import Label

SCREEN_SIZE = (640, 480)
SCAN_AREA = Region(104, 56, 584, 456)
NORMAL_S, FADE_S, LESION_S = 4 / 3, 1 / 3, 2.0
PASS_S = NORMAL_S + FADE_S + LESION_S + FADE_S
PAN_SHARE = (0.12, 0.06)  # how much wider and deeper than the scan area the tissue is
PAN_PERIOD_S = (1.5, 4.0)
SPECKLE_GRAIN_PX, SPECKLE_STRENGTH = 3, 0.06
MIN_VISIBLE_SHARE = 0.5  # a lesion that is further out of view is ignored


class SweepFrame(NamedTuple):
    screen: Pixels
    labels: list[Label]


@dataclass(frozen=True)
class _Tissue:
    """A still's scan area, a little larger than the screen's, under a probe that sways."""

    pixels: Pixels
    boxes: Floats
    period_s: np.ndarray  # across, down
    phase: np.ndarray

    @classmethod
    def of(cls, still: LabelledImage, rng: np.random.Generator) -> Self:
        image = still.read()
        area = find_scan_area(image) or Region.whole(image)
        width, height = np.multiply(SCAN_AREA.size, np.add(PAN_SHARE, 1)).astype(int).tolist()
        pixels = resample(to_grey(area.crop(image)), width, height)
        boxes = (still.boxes - area[:2] * 2) * np.tile(np.divide((width, height), area.size), 2)
        if not still.names and rng.random() < 0.5:  # normal stills are few, and come round again
            pixels = pixels[:, ::-1].copy()
        return cls(pixels, boxes, rng.uniform(*PAN_PERIOD_S, 2), rng.random(2))

    def scan(self, time_s: float) -> Floats:
        centre = self._corner(time_s) + np.subtract(SCAN_AREA.size, 1) / 2
        return np.asarray(cv2.getRectSubPix(self.pixels, SCAN_AREA.size, centre.tolist(), patchType=cv2.CV_32F))

    def screen_boxes(self, time_s: float) -> Floats:
        return self.boxes + np.tile(SCAN_AREA[:2] - self._corner(time_s), 2)

    def _corner(self, time_s: float) -> np.ndarray:
        room = np.subtract(self.pixels.shape[::-1], SCAN_AREA.size)
        return room * (1 + np.sin(2 * np.pi * (time_s / self.period_s + self.phase))) / 2


def simulate_sweep(
    lesions: list[LabelledImage], normals: list[LabelledImage], fps: int, rng: np.random.Generator
) -> Iterator[SweepFrame]:
    """One pass over each of `lesions`, with `normals` taking turns in between."""
    backgrounds = (_Tissue.of(normals[index], rng) for index in itertools.cycle(rng.permutation(len(normals))))
    empty_screen, after = _empty_screen(), next(backgrounds)
    indices, first_id = itertools.count(), 1
    for still in lesions:
        before, lesion, after = after, _Tissue.of(still, rng), next(backgrounds)
        for step, index in zip(range(round(PASS_S * fps)), indices, strict=False):
            time_s, pass_s = index / fps, (step + 0.5) / fps
            share = float(np.clip(min(pass_s - NORMAL_S, PASS_S - pass_s) / FADE_S, 0, 1))
            normal = before if pass_s < NORMAL_S + FADE_S else after
            screen = empty_screen.copy()
            scan = cv2.addWeighted(lesion.scan(time_s), share, normal.scan(time_s), 1 - share, 0)
            SCAN_AREA.crop(screen)[:] = cv2.multiply(scan, _speckle(rng), dtype=cv2.CV_8U)
            labels = _labels(index, first_id, lesion.screen_boxes(time_s), still.ignored | (share < 1))
            yield SweepFrame(screen, labels if share else [])
        first_id += len(still.boxes)


def _labels(frame: int, first_id: int, boxes: Floats, ignored: np.ndarray) -> list[Label]:
    visible = boxes.clip(SCAN_AREA[:2] * 2, SCAN_AREA[2:] * 2)
    ignored = ignored | (box_sizes(visible).prod(1) < MIN_VISIBLE_SHARE * box_sizes(boxes).prod(1))
    return [
        Label(frame, first_id + row, tuple(box.tolist()), bool(ignored[row]))
        for row, box in enumerate(visible)
        if box_sizes(box).min() >= 1
    ]


def _speckle(rng: np.random.Generator) -> Floats:
    """A gain for each pixel, fresh on every frame."""
    grains = rng.standard_normal([side // SPECKLE_GRAIN_PX for side in SCAN_AREA.size[::-1]], np.float32)
    return np.asarray(cv2.resize(1 + SPECKLE_STRENGTH * grains, SCAN_AREA.size), np.float32)


def _empty_screen() -> Pixels:
    screen = np.zeros(SCREEN_SIZE[::-1], np.uint8)
    screen[:32] = 45
    screen[70:230, 612:624] = np.linspace(255, 0, 160)[:, None]
    for text, y in {"SIMULATED SWEEP": 22, "B-mode": 80, "12 MHz": 104}.items():
        cv2.putText(screen, text, (12, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 220, 1, cv2.LINE_AA)
    return screen
