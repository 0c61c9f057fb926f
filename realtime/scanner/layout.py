"""What a scale given by hand was set on: the screen's size, its scan area, its views and its depth ruler."""

from typing import Self

import msgspec
import numpy as np

from models.boxes import Floats, Pixels
from models.processing import Region, to_grey
from realtime.scanner.masks import opened
from realtime.scanner.probes import grey_at
from realtime.scanner.ruler import Numeral, Ruler, numerals_match
from realtime.scanner.ruler_search import find_numerals, find_rulers

EDGE_SLACK = 0.01  # of the screen's longer side: three of the scan area search's samples
SHARP_EDGE = 20  # grey levels across a side of the scan; a shadow fades instead
MIN_OVERLAP = 0.4
SEAM, NO_SEAM = 2.2, 1.5  # between these, one view cannot be told from two
_WIDER_THAN_CALIPERS = (1, 5)
_ALONG = np.linspace(0.02, 0.9, 32)


class Layout(msgspec.Struct, frozen=True):
    """Goes into a scanner profile, so it holds nothing from which screen text can be read."""

    screen_size: tuple[int, int]
    area: tuple[int, int, int, int]
    sharp_sides: tuple[bool, ...]  # left, top, right, bottom
    seam: float
    rulers: tuple[Ruler, ...]  # if there is none, a change of depth may go unnoticed
    numerals: tuple[Numeral, ...]

    @classmethod
    def of(cls, image: Pixels, area: Region) -> Self:
        grey = to_grey(image)
        rulers = find_rulers(grey, area)
        return cls(
            Region.whole(image).size,
            (area.x0, area.y0, area.x1, area.y1),
            tuple(_is_sharp(image, area, side) for side in range(4)),
            round(_seam(image, area), 2),
            tuple(Ruler.of(image, ticks) for ticks in rulers),
            tuple(Numeral.of(image, box) for box in find_numerals(grey, area, rulers)),
        )

    def matches(self, image: Pixels, area: Region) -> bool:
        """Whether a scale set on this layout holds for `image`, whose scan is in `area`."""
        return (
            Region.whole(image).size == self.screen_size
            and self._has_same_area(image, area)
            and all(ruler.matches(image) for ruler in self.rulers)
            and numerals_match(image, self.numerals)
            and self._has_same_views(image)
        )

    def _has_same_area(self, image: Pixels, area: Region) -> bool:
        """Shadows move the bottom and the sides, but not the skin line, and leave no sharp edge."""
        inwards = np.subtract(area, self.area) * (1, 1, -1, -1)
        moved = np.flatnonzero(np.abs(inwards) > EDGE_SLACK * max(self.screen_size)).tolist()
        if not moved:
            return True
        then = Region(*self.area)
        if 1 in moved or min(np.prod(area.size), np.prod(then.size)) < MIN_OVERLAP * np.prod(then.union(area).size):
            return False
        cut = {
            side for side in moved if (_is_sharp(image, area, side) if inwards[side] > 0 else self.sharp_sides[side])
        }
        # The ruler vouches for the depth, so one sharp edge may be a shadow's after all.
        return not cut or (bool(self.rulers) and not {0, 2} <= cut and all(inwards[side] > 0 for side in cut))

    def _has_same_views(self, image: Pixels) -> bool:
        weaker, stronger = sorted((self.seam, _seam(image, Region(*self.area))))
        return weaker > NO_SEAM or stronger < SEAM


def _is_sharp(image: Pixels, area: Region, side: int) -> bool:
    """Whether most of a side (left, top, right, bottom) is brighter just inside than just outside."""
    reach = round(EDGE_SLACK * max(image.shape) / 2) * (1 if side < 2 else -1)
    across = area[side] + np.array([[reach], [-reach]])
    along = (area[1 - side % 2] + _ALONG * area.size[1 - side % 2]).astype(int)
    inside, outside = grey_at(image, *((along, across) if side % 2 else (across, along)))
    return bool(np.median(inside - outside) > SHARP_EDGE)


def _seam(image: Pixels, area: Region) -> float:
    """How much more the picture steps at some column near its middle than at the others: high between two views."""
    stride = max(1, area.size[0] // 300)
    x = (area.x0 + area.x1) // 2 + stride * np.arange(-24, 25)
    levels = grey_at(image, x, (area.y0 + _ALONG[:, None] * area.size[1]).astype(int))
    if np.ptp(np.sort(levels)[:, len(x) // 2]) < SHARP_EDGE / 2:
        return 2 * SEAM  # bare from top to bottom: a wide gap
    without_lines = opened(levels.astype(np.uint8), _WIDER_THAN_CALIPERS).astype(np.float32)
    usual = np.sort(_steps(levels))[len(x) // 2]
    return float(_steps(without_lines).max() / (max(usual, 1) + 1))


def _steps(levels: Floats) -> Floats:
    """The median step from each column to the next."""
    return np.asarray(np.sort(np.abs(np.diff(levels)), axis=0)[len(levels) // 2])
