"""Reads a few pixels of a screen, which costs the same at any resolution."""

import numpy as np
from numpy.typing import ArrayLike

from models.boxes import Floats, Pixels
from models.processing import to_grey


def grey_at(image: Pixels, x: ArrayLike, y: ArrayLike) -> Floats:
    """The grey levels at whole-pixel coordinates, which are broadcast and moved inside the picture."""
    height, width = image.shape[:2]
    picked = image[np.minimum(np.maximum(y, 0), height - 1), np.minimum(np.maximum(x, 0), width - 1)]
    if image.ndim == 3:
        picked = to_grey(picked.reshape(1, -1, 3)).reshape(picked.shape[:-1])
    return picked.astype(np.float32)
