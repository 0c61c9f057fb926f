"""Tells a patch of ultrasound from other things that fill a screen: text, cameras, static."""

import numpy as np

from models.boxes import Pixels

MAX_COLOURED_SHARE = 0.5  # a Doppler box colours less of a scan; a camera colours nearly all
CHROMA_NOISE = 3
ECHO_LEVEL = 25  # darker pixels are fluid, shadow or background
HARD_EDGE, MAX_HARD_EDGE_SHARE = 60, 0.1


def is_speckled(grey: Pixels) -> bool:
    """Whether brightness changes a little everywhere, as in tissue, rather than a lot at a few edges.

    The measure is mean(√step)² / mean(step): 1 if all steps are equal, near 0 if a few are all there
    is. It is 0.69 or more on every training scan, and 0.35 to 0.66 on pages of text and photographs.
    """
    here = grey[:-1, :-1:2].astype(np.float32)
    echoes = here > min(ECHO_LEVEL, float(here.mean()))
    down, across = (np.abs(neighbour - here)[echoes] for neighbour in (grey[1:, :-1:2], grey[:-1, 1::2]))
    if not down.any() or np.mean(across > HARD_EDGE) > MAX_HARD_EDGE_SHARE:
        return False
    layered = down.sum() > 1.3 * across.sum()  # the beam resolves depth more finely than width
    return bool(np.sqrt(down).mean() ** 2 / down.mean() > (0.55 if layered else 0.68))


def is_coloured(samples: Pixels) -> bool:
    """Whether colour varies apart from brightness. A tinted scan's follows its brightness."""
    if samples.ndim == 2:
        return False
    channels = samples[::4, ::4].transpose(2, 0, 1).reshape(3, -1).astype(np.float32)
    brightness = channels.mean(0)
    chroma = channels - brightness
    if not _is_mostly_coloured(chroma):
        return False
    level = brightness.astype(np.intp) // 4
    tint = np.stack([np.bincount(level, channel)[level] for channel in chroma]) / np.bincount(level)[level]
    return _is_mostly_coloured(chroma - tint)


def _is_mostly_coloured(chroma: np.ndarray) -> bool:
    return bool(np.mean(np.abs(chroma).max(0) > CHROMA_NOISE) > MAX_COLOURED_SHARE)
