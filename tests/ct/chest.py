"""The simulated chest, and changed copies of it."""

import csv
import dataclasses
import functools
import math

import numpy as np

from realtime.ct.phantom import ChestPhantom
from realtime.ct.volume import Volume

NODULES = ChestPhantom.nodules
chest = functools.cache(lambda: ChestPhantom().read())


def some_slices(chosen):
    return dataclasses.replace(chest(), hu=chest().hu[chosen], origins_mm=chest().origins_mm[chosen])


def head(slices=30):
    """A skull's worth of tissue, with two sinuses."""
    z, y, x = np.indices((slices, 128, 128), sparse=True)
    hu = np.where(np.hypot(x - 64, (y - 64) / 1.2) + 0 * z < 42, 30, -1000)
    hu[(np.hypot(np.abs(x - 64) - 14, y - 40) < 8) & (np.abs(z - slices // 2) < 8)] = -960
    return Volume(hu.astype(np.int16), np.arange(slices)[:, None] * [0, 0, 2.5], 2 * np.eye(2, 3))


def read_table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def centre(row):
    return [float(row[f"coord{axis}"]) for axis in "XYZ"]


def nearest(nodules, centre_mm):
    return min(nodules, key=lambda nodule: math.dist(nodule.centre_mm, centre_mm))
