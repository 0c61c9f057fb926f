"""A training picture with its boxes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, Pixels

IGNORED = -1  # the label of a region that counts neither as a nodule nor as background


class Sample(NamedTuple):
    picture: Pixels  # grey
    boxes: Floats  # [n, 4]: x0, y0, x1, y1, as fractions of the picture
    labels: NDArray[np.int64]
