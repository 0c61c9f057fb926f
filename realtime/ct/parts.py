"""The connected parts of a stack of masks. SciPy can label them too, but takes longer to import than this to run."""

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]


def label_section(section: Mask) -> tuple[int, Labels]:
    """Cells that share a side share a label. The count includes 0, which is outside `section`."""
    count, labels = cv2.connectedComponents(section.view(np.uint8), connectivity=4)
    return count, np.asarray(labels, np.int32)


def label_parts(stack: Mask) -> Labels:
    """For each true cell, in the order of `stack[stack]`, a number that it shares with those it is connected to."""
    parents, cells = [0], []
    below = np.zeros(stack.shape[1:], np.int32)

    def root(label: int) -> int:
        while parents[label] != label:
            parents[label] = parents[parents[label]]
            label = parents[label]
        return label

    for section in stack:
        count, own = label_section(section)
        labels = (own + len(parents) - 1) * section
        parents += range(len(parents), len(parents) + count - 1)
        for first, second in _touching(below, labels):
            parents[root(second)] = root(first)
        cells.append(labels[section])
        below = labels
    roots = np.array([root(label) for label in range(len(parents))], np.int32)
    return np.concatenate([roots.take(section_cells) for section_cells in cells])


def _touching(below: Labels, above: Labels) -> set[tuple[int, int]]:
    """Within a row's run of cells that are in both, neither label changes, so only each run's first is looked at."""
    both = (below > 0) & (above > 0)
    both[:, 1:] &= ~both[:, :-1]
    return set(zip(below[both].tolist(), above[both].tolist(), strict=True))
