"""A depth ruler, and whether it is still on the screen as it was."""

import functools
from typing import Self

import cv2
import msgspec
import numpy as np

from models.boxes import Floats, Pixels
from models.processing import Region
from realtime.scanner.probes import grey_at

MIN_TICK_CONTRAST = 35
MIN_KEPT_BRIGHTNESS = 0.65  # a tick is drawn at one level, whatever the gain; compression dims small ones
FINER_TICKS = (1 / 2, 1 / 3, 1 / 5)  # of the spacing: where a ruler with more ticks would have them
NUMERAL_GRID, NUMERAL_HASHES = 20, 16
MAX_NUMERAL_CHANGE = 0.2  # of the signature's length

type Point = tuple[int, int]


def tick_reach(image: Pixels) -> int:
    """Pixels within which a tick ends, above and below its middle."""
    return max(3, round(len(image) / 150))


class Ruler(msgspec.Struct, frozen=True):
    """Evenly spaced ticks on a line."""

    ticks: tuple[Point, ...]
    brightness: tuple[int, ...]  # of each tick
    contrast: int  # of the usual tick against its surroundings
    beyond: tuple[Point, ...]  # where the next tick would be, at either end
    between: tuple[Point, ...]

    @classmethod
    def of(cls, image: Pixels, ticks: np.ndarray) -> Self:
        brightness, contrast = _read_ticks(image, ticks)
        steps = np.diff(ticks, axis=0)
        beyond = np.array([ticks[0] - steps.mean(0), ticks[-1] + steps.mean(0)])
        between = np.concatenate([ticks[:-1] + share * steps for share in FINER_TICKS])
        ruler = cls(_points(ticks), tuple(map(int, brightness)), int(np.median(contrast)), (), ())
        beyond, between = (
            places[~ruler._are_ticks(*_read_ticks(image, places))]
            for places in (beyond.round().astype(int), between.round().astype(int))
        )
        return msgspec.structs.replace(ruler, beyond=_points(beyond), between=_points(between))

    def matches(self, image: Pixels) -> bool:
        brightness, contrast = _read_ticks(image, np.array(self.ticks + self.beyond + self.between))
        count = len(self.ticks)
        new = self._are_ticks(brightness[count:], contrast[count:])
        return bool(
            (brightness[:count] >= np.multiply(self.brightness, MIN_KEPT_BRIGHTNESS)).all()
            and np.count_nonzero(contrast[:count] > MIN_TICK_CONTRAST / 2) > count / 2  # not just bright tissue
            and not new[: len(self.beyond)].any()
            and np.count_nonzero(new) < max(2, count / 3)  # a focus marker or a caliper may pass by
        )

    def _are_ticks(self, brightness: Floats, contrast: Floats) -> np.ndarray:
        return (brightness > 0.8 * min(self.brightness)) & (contrast > self.contrast / 2)


class Numeral(msgspec.Struct, frozen=True):
    """A character's place, and a few random sums of its pixels: enough to notice a change, too few to draw it."""

    box: tuple[int, int, int, int]
    signature: tuple[float, ...]

    @classmethod
    def of(cls, image: Pixels, box: Region) -> Self:
        place = (box.x0, box.y0, box.x1, box.y1)
        return cls(place, tuple(round(value, 3) for value in _signatures(image, (place,))[0].tolist()))


def numerals_match(image: Pixels, numerals: tuple[Numeral, ...]) -> bool:
    if not numerals:
        return True
    now = _signatures(image, tuple(numeral.box for numeral in numerals))
    change = np.linalg.norm(now - [numeral.signature for numeral in numerals], axis=1)
    return bool(change.max() <= MAX_NUMERAL_CHANGE)


def _read_ticks(image: Pixels, places: np.ndarray) -> tuple[Floats, Floats]:
    """The brightness at each place, and by how much it exceeds that just above and below."""
    reach = tick_reach(image)
    rows = np.array([-1, 0, 1, -reach, reach, -2 * reach, 2 * reach])[:, None]
    levels = grey_at(image, places[:, 0], places[:, 1] + rows)
    brightness = levels[:3].max(0)
    return brightness, brightness - np.minimum(levels[3:5].max(0), levels[5:].max(0))


def _signatures(image: Pixels, boxes: tuple[tuple[int, int, int, int], ...]) -> Floats:
    levels = grey_at(image, *_numeral_grids(boxes)).reshape(len(boxes), -1)
    darkest, brightest = levels.min(1, keepdims=True), levels.max(1, keepdims=True)
    # Only the ink counts, not ringing or dim tissue behind it.
    ink = np.maximum(levels - (0.7 * darkest + 0.3 * brightest), 0) * (brightest - darkest > MIN_TICK_CONTRAST)
    return np.asarray(ink @ _hashes() / np.maximum(np.linalg.norm(ink, axis=1, keepdims=True), 1))


@functools.lru_cache(maxsize=8)
def _numeral_grids(boxes: tuple[tuple[int, int, int, int], ...]) -> tuple[np.ndarray, np.ndarray]:
    corners = np.array(boxes)
    x, y = np.linspace(corners[:, :2], corners[:, 2:] - 1, NUMERAL_GRID).round().astype(int).T
    return x[:, None, :], y[:, :, None]


@functools.cache
def _hashes() -> Floats:
    """Fixed for good, since profiles store their results: RandomState's stream never changes."""
    noise = np.random.RandomState(0).standard_normal((NUMERAL_GRID, NUMERAL_GRID, NUMERAL_HASHES))
    smooth = cv2.blur(noise, (3, 3)).reshape(-1, NUMERAL_HASHES)  # strokes, not single pixels
    basis = np.linalg.svd(smooth - smooth.mean(0), full_matrices=False)
    return np.asarray(basis.U @ basis.Vh * 2, np.float32)


def _points(places: np.ndarray) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in places.tolist())
