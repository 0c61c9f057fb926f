"""Sorts a screen into echoes, background and writing.

A screen is flat background and panels with thin text; tissue is lit and textured over a wide area. The
survey looks at every few pixels without averaging, so the gaps in text stay background. Masks are 0 or 255.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region, to_grey
from realtime.scanner.clipping import clipped_tissue
from realtime.scanner.masks import above, contrast, dilated, eroded, opened
from realtime.scanner.scan_evidence import is_scan

SURVEY_SIDE = 320  # samples along the longer side
BLACK_MARGIN = 2  # compression noise on a black background
MAX_NOISE = 8  # grey levels that an analogue grabber adds to a flat background
MAX_BLACK = 20  # grabbers that mistake the video range show black as 16
INK_CONTRAST = 40  # the dimmest writing
STROKE_CONTRAST = 25
MIN_TISSUE_SHARE = 0.015  # of the screen
MENU_TOP = 0.9  # of the screen's height
MIN_PATCH_SAMPLES = 150  # compression can melt a few letters into less
MIN_BANNER_SHARE = 0.3  # of the top rows
MIN_PANEL_SHARE = 0.004
PANEL_RINGING = 5  # grey levels by which compression moves most of a panel near its text
_PEAK_AND_FLANKS = np.ones(3, np.float32), np.array([1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1], np.float32)
_SIDEWAYS = (1, 3)
_LONG_RUN = (1, 11)
_AROUND_PANEL = (9, 15)
_WIDER_THAN_STROKES = (1, 5)
_LETTER = (5, 7)
_WIDER_THAN_TEXT = (7, 7)


class Samples(NamedTuple):
    """Every few pixels of a picture."""

    original: Pixels  # grey or BGR
    grey: Pixels

    @classmethod
    def of(cls, image: Pixels) -> Self | None:
        """None if the picture is too narrow to hold a scan."""
        height, width = image.shape[:2]
        step = math.ceil(max(height, width) / SURVEY_SIDE)
        if min(height, width) < step * _WIDER_THAN_TEXT[0]:
            return None
        samples: Pixels = np.asarray(
            cv2.resize(image, (width // step, height // step), interpolation=cv2.INTER_NEAREST)
        )
        return cls(samples, to_grey(samples))


@dataclass(frozen=True, slots=True)
class Survey:
    """Where a screen's scan is, in samples."""

    grey: Pixels
    black: int  # the grey level of no echo
    noise: int  # the contrast of flat background
    strokes: Pixels  # of letters, or of sharp speckle
    echoes: Pixels
    hull: np.ndarray  # of the echoes: [n, 1, (x, y)]
    box: Region

    @classmethod
    def of(cls, samples: Samples) -> Self | None:
        """None if the picture shows no scan."""
        grey = samples.grey
        noise, flat = _flat(grey)
        clipped = clipped_tissue(grey, flat)
        flat &= ~clipped
        black, panel_levels = _background_levels(grey, flat)
        lit = above(grey, black + BLACK_MARGIN)
        near_writing = dilated(above(grey - eroded(grey, _SIDEWAYS), STROKE_CONTRAST), _LETTER)
        for level in panel_levels:
            panel, near_writing = _panel(grey, level, flat, near_writing)
            lit &= ~panel
        tissue = opened(lit & ~flat | clipped, _WIDER_THAN_TEXT)
        patches = _scan_patches(tissue)
        if not patches:
            return None
        # Echoes that are too dim, smooth or narrow to be sure of count if they join on, away from any writing.
        faint = opened(lit & ~near_writing)
        echoes, outlines = _spread(patches, tissue | faint)
        sure = around(patches)
        if not is_scan(*map(sure.crop, (*samples, echoes & ~clipped))):
            return None
        edges = zip(sure, around(outlines), strict=True)  # a sample or two beyond the sure edge is only its blur
        box = Region(*(inner if abs(outer - inner) <= 2 else outer for inner, outer in edges))
        return cls(grey, black, noise, find_strokes(grey), echoes, cv2.convexHull(np.concatenate(outlines)), box)

    def brighter_than(self, margin: int) -> Pixels:
        return above(self.grey, self.black + margin)


def around(outlines: list[np.ndarray]) -> Region:
    x, y, width, height = cv2.boundingRect(np.concatenate(outlines))
    return Region(x, y, x + width, y + height)


def _flat(grey: Pixels) -> tuple[int, Pixels]:
    """The contrast of the calmest fifth of the screen, and where brightness varies no more than that."""
    calmest = eroded(contrast(grey))
    ranked = np.sort(calmest[::6, ::6], axis=None, kind="stable")
    noise = min(int(ranked[len(ranked) // 5]), MAX_NOISE) + 1
    return noise, ~above(calmest, noise)


def find_strokes(grey: Pixels) -> Pixels:
    """Narrow, and much brighter than a sample beside them. A beam is too wide to draw that in the dark."""
    return above(grey - np.maximum(eroded(grey, _SIDEWAYS), opened(grey, _WIDER_THAN_STROKES)), STROKE_CONTRAST)


def _background_levels(grey: Pixels, flat: Pixels) -> tuple[int, list[int]]:
    """The level of black, and those of panels. Flat tissue spreads over many levels; a panel has one."""
    rows = grey[::4]
    counts = cv2.calcHist([cv2.blur(rows, (5, 1))], [0], flat[::4], [256], [0, 256]).ravel()
    at_level, nearby = (np.convolve(counts, weights, "same") for weights in _PEAK_AND_FLANKS)
    is_level = (at_level > np.maximum(5 * nearby, MIN_PANEL_SHARE * rows.size)) & (3 * counts > at_level)
    levels = np.flatnonzero(is_level).tolist() + _banner_levels(grey)
    black = max((level for level in levels if level <= MAX_BLACK), key=lambda level: counts[level], default=0)
    return black, sorted({level for level in levels if level > black + BLACK_MARGIN})


def _banner_levels(grey: Pixels) -> list[int]:
    """The level of a banner at the top, which may be too full of writing to be flat anywhere."""
    top = grey[: len(grey) // 16 + 1]
    counts = np.convolve(cv2.calcHist([top], [0], None, [256], [0, 256]).ravel(), (1, 1, 2, 1, 1), "same")
    return [int(counts.argmax())] if counts.max() > MIN_BANNER_SHARE * top.size else []


def _panel(grey: Pixels, level: int, flat: Pixels, near_writing: Pixels) -> tuple[Pixels, Pixels]:
    """A banner, side bar or grey background, even between letters; and where else writing may therefore be."""
    on_level = above(grey, level - PANEL_RINGING - 1) & ~above(grey, level + PANEL_RINGING)
    bare = on_level & flat
    # Dim writing on a panel has no strokes.
    near_writing = near_writing | dilated(opened(bare, _LONG_RUN), _AROUND_PANEL)
    return bare | opened(on_level, _SIDEWAYS) & near_writing, near_writing


def _scan_patches(tissue: Pixels) -> list[np.ndarray]:
    """Shadows and side-by-side views split tissue into patches. Logos and grey bars are smaller, and menus lower."""
    outlines, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    largest = max(areas, default=0)
    if largest < MIN_TISSUE_SHARE * tissue.size:
        return []
    main: list[np.ndarray] = []
    small: list[np.ndarray] = []
    for outline, area in zip(outlines, areas, strict=True):
        top = outline[0, 0, 1]
        if area == largest or (area >= MIN_PATCH_SAMPLES and top < MENU_TOP * len(tissue)):
            (main if area >= 0.15 * largest else small).append(outline)
    box = around(main)
    return main + [outline for outline in small if _is_deep_in(box, around([outline]))]


def _is_deep_in(scan: Region, patch: Region) -> bool:
    return scan.x0 <= patch.x0 and patch.x1 <= scan.x1 and scan.y0 + scan.size[1] / 3 < patch.y0 < scan.y1


def _spread(patches: list[np.ndarray], echoes: Pixels) -> tuple[Pixels, list[np.ndarray]]:
    """The `echoes` that join on to the patches, with their holes filled, and their outlines."""
    seeds = [patch[0, 0].tolist() for patch in patches]
    outlines, _ = cv2.findContours(echoes, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    joined = [outline for outline in outlines if any(cv2.pointPolygonTest(outline, seed, False) >= 0 for seed in seeds)]
    return np.asarray(cv2.fillPoly(np.zeros_like(echoes), joined, 255)), joined
