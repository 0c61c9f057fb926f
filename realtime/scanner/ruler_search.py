"""Finds a screen's depth rulers and their numerals. It runs once for a layout, so it reads every pixel."""

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region
from realtime.scanner.ruler import MIN_TICK_CONTRAST, tick_reach
from realtime.scanner.scan_area import find_scan_area

INSIDE_SHARE = 0.07  # of the scan's width: how far inside its edge a ruler may lie
MIN_LENGTH_SHARE = 0.35  # of the scan's height
MAX_SLOPE = 1.3  # across for each pixel down, along a wide sector's edge
MAX_MARKS = 300
MAX_NUMERALS = 12
MAX_LABEL_WIDTH = 5  # in heights: "10.5cm", but no name


def find_rulers(grey: Pixels, area: Region) -> list[np.ndarray]:
    """The ticks, [n, (x, y)], of the best ruler on each side of the scan."""
    marks, on_tissue = _tick_like_marks(grey, area)
    best: dict[bool, np.ndarray] = {}
    for chain in sorted(_even_chains(marks, tick_reach(grey)), key=len):
        ticks = marks[chain]
        width, height = np.ptp(ticks, axis=0)
        levels = grey[ticks[:, 1], ticks[:, 0]]
        # Three marks line up by chance, unless they are upright, alike and on background.
        plain = width <= 1 and not on_tissue[chain].any() and levels.min() > 0.6 * levels.max()
        if height >= MIN_LENGTH_SHARE * area.size[1] and len(chain) >= (3 if plain else 4 if width <= 1 else 5):
            best[bool(2 * ticks[:, 0].mean() > area.x0 + area.x1)] = ticks
    longest = max((np.ptp(ticks[:, 1]) for ticks in best.values()), default=0)
    return [ticks for ticks in best.values() if 2 * np.ptp(ticks[:, 1]) > longest]  # not a column of settings


def find_numerals(grey: Pixels, area: Region, rulers: list[np.ndarray]) -> list[Region]:
    """The characters of short labels beside the ticks. With no ruler, of any just beside the scan."""
    reach = tick_reach(grey)
    raised = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((2 * reach + 1,) * 2, np.uint8))
    # Ink stands far above its background, and speckle does not.
    ink = ((raised > MIN_TICK_CONTRAST) & (raised > 0.55 * cv2.dilate(grey, np.ones((reach,) * 2)))).view(np.uint8)
    letters = [box for box in _boxes(ink) if 1.8 * reach <= box.size[1] <= 7 * reach]
    words = np.zeros_like(ink)
    for letter in letters:
        letter.crop(words)[:] = 1
    labels = [
        label
        for label in _boxes(cv2.morphologyEx(words, cv2.MORPH_CLOSE, np.ones((1, 3 * reach | 1), np.uint8)))
        if label.size[0] <= MAX_LABEL_WIDTH * label.size[1]
        and _stands_alone(label, words)
        and _is_printed(label, grey, ink)
        and (any(_labels_a_tick(label, ticks) for ticks in rulers) if rulers else _is_beside(label, area))
    ]
    numerals = [letter for letter in letters if any(label.union(letter) == label for label in labels)]
    # The deepest numerals change the most.
    return [_padded(box, 1) for box in sorted(numerals, key=lambda box: -box.y0)[:MAX_NUMERALS]]


def _tick_like_marks(grey: Pixels, area: Region) -> tuple[np.ndarray, np.ndarray]:
    """Spots brighter than all just above and below them, away from the scan's middle; and which are on the scan."""
    reach = tick_reach(grey)
    above_and_below = (np.abs(np.arange(-2 * reach, 2 * reach + 1)) >= reach).astype(np.uint8)[:, None]
    contrast: Pixels = np.asarray(cv2.subtract(grey, cv2.dilate(grey, above_and_below)))
    found = find_scan_area(grey) or area
    scan = np.zeros_like(grey)
    Region(*found).crop(scan)[:] = found.crop(np.ones_like(grey))
    inset = np.ones((1, 2 * round(INSIDE_SHARE * area.size[0]) + 1), np.uint8)
    contrast[cv2.erode(scan, inset, borderValue=0) > 0] = 0
    contrast[: max(0, area.y0 - 3 * reach)] = 0  # the banner
    spots = _boxes(np.asarray(contrast > MIN_TICK_CONTRAST).view(np.uint8))
    spots = sorted((box for box in spots if box.size[0] <= 10 * reach), key=lambda box: -int(box.crop(contrast).max()))
    marks = np.array([_anchor(box, contrast) for box in spots[:MAX_MARKS]], int).reshape(-1, 4)
    # Long and short ticks line up at one end only, so both ends are candidates.
    marks = np.unique(marks.reshape(-1, 2), axis=0)
    return marks, cv2.erode(scan, np.ones((1, reach), np.uint8))[marks[:, 1], marks[:, 0]] > 0


def _anchor(spot: Region, contrast: np.ndarray) -> tuple[int, int, int, int]:
    """Points just inside the left and right ends of a spot's bright core; one and the same for a dot."""
    patch = spot.crop(contrast)
    rows, columns = np.nonzero(patch >= 0.6 * patch.max())
    y, middle = spot.y0 + round(rows.mean()), spot.x0 + round(columns.mean())
    if np.ptp(columns) <= np.ptp(rows) + 2:
        return middle, y, middle, y
    return spot.x0 + int(columns.min()) + 1, y, spot.x0 + int(columns.max()) - 1, y


def _even_chains(marks: np.ndarray, reach: int) -> list[list[int]]:
    """The indices of every run of three or more marks with equal steps, from the top down."""
    if len(marks) < 3:
        return []
    slack = 1 + reach // 3
    nearest = np.full(marks.max(0)[::-1] + slack + 2, -1)  # the last row and column stay empty
    for index, (x, y) in enumerate(marks):
        nearest[max(0, y - slack) : y + slack + 1, max(0, x - slack) : x + slack + 1] = index
    across, down = (marks[None] - marks[:, None]).transpose(2, 0, 1)
    growing = np.argwhere((down > 2 * reach) & (np.abs(across) <= MAX_SLOPE * down))
    chains = []
    while len(growing):
        first, last = marks[growing[:, 0]], marks[growing[:, -1]]
        x, y = (last + (last - first) / (growing.shape[1] - 1)).round().astype(int).T
        following = nearest[y.clip(-1, len(nearest) - 1), x.clip(-1, nearest.shape[1] - 1)]
        growing = np.column_stack([growing, following])[following >= 0]
        chains += growing.tolist()
    return [chain for chain in chains if _is_even(marks[chain], slack)]


def _is_even(ticks: np.ndarray, slack: int) -> bool:
    return bool(np.abs(ticks - np.linspace(ticks[0], ticks[-1], len(ticks))).max() <= 0.6 * slack)


def _stands_alone(label: Region, words: Pixels) -> bool:
    """Settings, such as the gain, are listed line under line."""
    gap = round(1.2 * label.size[1])
    column = label._replace(y0=max(0, label.y0 - gap), y1=label.y1 + gap)
    return bool(column.crop(words).sum() == label.crop(words).sum())


def _is_printed(label: Region, grey: Pixels, ink: Pixels) -> bool:
    """Whether it is thin strokes, far brighter than all around: not speckle, nor a solid focus marker."""
    around = _padded(label, 3)
    paper = around.crop(grey)[cv2.dilate(around.crop(ink), np.ones((3, 3), np.uint8)) == 0]
    thickness = 2 * cv2.distanceTransform(around.crop(ink), cv2.DIST_L2, 3).max() - 1
    return bool(paper.size and thickness < 0.4 * label.size[1] and paper.max() < 0.45 * label.crop(grey).max())


def _labels_a_tick(label: Region, ticks: np.ndarray) -> bool:
    height = label.size[1]
    gap = np.maximum(label.x0 - ticks[:, 0], ticks[:, 0] - label.x1)
    return bool(((gap < 4 * height) & (np.abs(ticks[:, 1] - (label.y0 + label.y1) / 2) < height)).any())


def _is_beside(label: Region, area: Region) -> bool:
    gap = max(area.x0 - label.x1, label.x0 - area.x1)
    return 0 <= gap < 3 * label.size[1] and label.y1 > area.y0 and label.y0 < area.y1


def _boxes(mask: np.ndarray) -> list[Region]:
    stats = cv2.connectedComponentsWithStats(mask)[2][1:, :4]
    return [Region(x, y, x + width, y + height) for x, y, width, height in stats.tolist()]


def _padded(box: Region, pixels: int) -> Region:
    return Region(max(0, box.x0 - pixels), max(0, box.y0 - pixels), box.x1 + pixels, box.y1 + pixels)
