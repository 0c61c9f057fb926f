"""The connected parts of a stack of masks. SciPy can label them too, but takes longer to import than this to run."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]


def label_sections(section: Mask) -> tuple[int, Labels]:
    """Cells that share a side share a label. The count includes 0, which is outside `section`."""
    count, labels = cv2.connectedComponents(section.view(np.uint8), connectivity=4)
    return count, np.asarray(labels, np.int32)


def label_parts(stack: Mask) -> Labels:
    """The same in three dimensions, but with numbers left out."""
    labels, count = np.empty(stack.shape, np.int32), 0
    for index, section in enumerate(stack):
        found, own = label_sections(section)
        labels[index] = (own + count) * section
        count += found - 1
    parents = list(range(count + 1))

    def root(label: int) -> int:
        while parents[label] != label:
            parents[label] = parents[parents[label]]
            label = parents[label]
        return label

    for below, above in pairwise(labels):
        for first, second in _touching(below, above):
            parents[root(second)] = root(first)
    roots = np.array([root(label) for label in range(count + 1)], np.int32)
    for section in labels:
        section[:] = roots.take(section)
    return labels


def _touching(below: Labels, above: Labels) -> set[tuple[int, int]]:
    """Within a row's run of cells that are in both, neither label changes, so only each run's first is looked at."""
    both = (below > 0) & (above > 0)
    both[:, 1:] &= ~both[:, :-1]
    return set(zip(below[both].tolist(), above[both].tolist(), strict=True))
