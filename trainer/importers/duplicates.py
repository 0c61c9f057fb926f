"""Finds copies of a picture, also resized or recompressed ones, without comparing every pair."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.boxes import Pixels
from models.processing import to_grey

Fingerprint = NDArray[np.bool_]  # [256]
# Of 256 bits. In public training sets, resized JPEG copies differ in up to 18, and other patients' pictures in
# 77 or more (ultrasound) or 45 or more (CT).
MAX_DIFFERENCE = 40
SORTINGS = 128


def fingerprint(pixels: Pixels) -> Fingerprint:
    """The signs of middle frequencies. The lowest are left out, since all of a scanner's screens share them."""
    thumbnail = cv2.resize(to_grey(pixels), (64, 64), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.dct(thumbnail.astype(np.float32)))[4:20, 4:20].ravel() > 0


def duplicate_pairs(fingerprints: list[Fingerprint]) -> NDArray[np.intp]:
    """[pairs, 2]: enough of them to connect each set of copies.

    Sorted by a random choice of their bits, near copies often become neighbours (Charikar 2002). So only
    neighbours are compared, in many such orders.
    """
    bits, rng, pairs = np.array(fingerprints), np.random.default_rng(0), []
    packed = np.packbits(bits, axis=1).view(np.uint64)
    for _ in range(SORTINGS):
        keys = np.packbits(bits.take(rng.permutation(bits.shape[1])[:64], axis=1), axis=1).view(">u8")
        order = np.argsort(keys.ravel(), kind="stable")
        neighbours = np.column_stack([order[:-1], order[1:]])
        differences = np.bitwise_count(packed[neighbours[:, 0]] ^ packed[neighbours[:, 1]]).sum(1)
        pairs.append(neighbours[differences <= MAX_DIFFERENCE])
    return np.concatenate(pairs)
