"""Tells a patch of ultrasound from other things that fill a screen: text, cameras, static."""

import cv2
import numpy as np

from models.boxes import Pixels
from realtime.scanner.masks import above, eroded

MAX_COLOURED_SHARE = 0.5  # of what is not vivid; a camera colours nearly all of it
CHROMA_NOISE = 3
FLOW_CHROMA, MAX_FLOW_SHARE = 60, 0.85
ECHO_LEVEL = 25  # darker pixels are fluid, shadow or background
HARD_EDGE, MAX_HARD_EDGE_SHARE = 60, 0.1
_STEPS = np.arange(256, dtype=np.float32)


def is_scan(samples: Pixels, grey: Pixels, where: Pixels) -> bool:
    """Whether grey or BGR `samples`, which are `grey` without their colour, show ultrasound `where` it is set."""
    if samples.ndim == 2 or not _is_mostly_coloured(chroma := _chroma(samples[::4, ::4]), 0.2):
        return _is_speckled(grey, where)
    vivid = chroma > FLOW_CHROMA
    if not _is_mostly_coloured(chroma[~vivid]) and vivid.mean() < MAX_FLOW_SHARE:  # Doppler: judge the B-mode around it
        colourless = ~above(_chroma(samples), FLOW_CHROMA)
        return _is_speckled(grey, where & eroded(colourless))
    return _is_tinted(samples) and _is_speckled(grey, where)


def _is_speckled(grey: Pixels, where: Pixels) -> bool:
    """Whether brightness changes a little everywhere, as in tissue, rather than a lot at a few edges.

    The measure is mean(√step)² / mean(step): 1 if all steps are equal, near 0 if a few are all there
    is. It is 0.69 or more on every training scan, and 0.35 to 0.66 on pages of text and photographs.
    """
    here = grey[:-1:2, :-1]
    echoes = above(here, min(ECHO_LEVEL, int(cv2.mean(here)[0])))
    echoes &= where[:-1:2, :-1] & where[1::2, 1:]
    down, across = (  # how often each size of step occurs
        cv2.calcHist([cv2.absdiff(here, neighbour)], [0], echoes, [256], [0, 256]).ravel()
        for neighbour in (grey[1::2, :-1], grey[:-1:2, 1:])
    )
    count, total = down.sum(), down @ _STEPS
    if not total or across[HARD_EDGE + 1 :].sum() > MAX_HARD_EDGE_SHARE * count:
        return False
    layered = total > 1.3 * (across @ _STEPS)  # the beam resolves depth more finely than width
    return bool((down @ np.sqrt(_STEPS)) ** 2 / (count * total) > (0.55 if layered else 0.68))


def _is_tinted(samples: Pixels) -> bool:
    """Whether colour follows brightness, as in a sepia scan. A camera's varies apart from it."""
    channels = samples[::4, ::4].transpose(2, 0, 1).reshape(3, -1).astype(np.float32)
    brightness = channels.mean(0)
    chroma = channels - brightness
    level = brightness.astype(np.intp) // 4
    tint = np.stack([np.bincount(level, channel)[level] for channel in chroma]) / np.bincount(level)[level]
    return bool(np.mean(np.abs(chroma - tint).max(0) > CHROMA_NOISE) <= MAX_COLOURED_SHARE)


def _chroma(bgr: Pixels) -> np.ndarray:
    blue, green, red = bgr[..., 0], bgr[..., 1], bgr[..., 2]
    return np.maximum(np.maximum(blue, green), red) - np.minimum(np.minimum(blue, green), red)


def _is_mostly_coloured(chroma: np.ndarray, share: float = MAX_COLOURED_SHARE) -> bool:
    return bool(np.count_nonzero(chroma > 2 * CHROMA_NOISE) > share * chroma.size)
