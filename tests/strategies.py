"""Hypothesis strategies that several property tests share."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from models.processing import Region

settings.load_profile("ci")  # the same examples on every run, and no deadlines

scores = st.integers(0, 128).map(lambda steps: steps / 128)


@st.composite
def regions(draw, max_corner=2000, min_side=1, max_side=2000):
    corner, side = st.integers(0, max_corner), st.integers(min_side, max_side)
    x0, y0 = draw(corner), draw(corner)
    return Region(x0, y0, x0 + draw(side), y0 + draw(side))


def box_arrays(min_size=0):
    """[n, 4], in quarters of a pixel, and near enough to overlap often."""
    lists = st.lists(regions(max_corner=400, max_side=400), min_size=min_size, max_size=6)
    return lists.map(lambda boxes: np.array(boxes, np.float32).reshape(-1, 4) / 4)
