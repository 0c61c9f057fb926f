"""HOTA (Luiten et al. 2021), computed as TrackEval does."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from models.boxes import Floats

IOU_LEVELS = np.arange(1, 20) / 20


class Overlaps(NamedTuple):
    """One frame's lesions and boxes."""

    lesions: Sequence[Hashable]
    tracks: Sequence[Hashable]
    iou: Floats  # [lesions, tracks]


class Hota(NamedTuple):
    hota: float
    detection: float  # DetA
    association: float  # AssA


def measure_hota(frames: list[Overlaps]) -> Hota:
    """Each figure is a mean over `IOU_LEVELS`."""
    lesion_frames = Counter(lesion for frame in frames for lesion in frame.lesions)
    track_frames = Counter(track for frame in frames for track in frame.tracks)

    def jaccard[T: (float, np.ndarray)](pair: tuple[Hashable, Hashable], shared: T) -> T:
        return shared / (lesion_frames[pair[0]] + track_frames[pair[1]] - shared)

    alignment = {pair: jaccard(pair, shared) for pair, shared in _soft_matches(frames).items()}
    hits, association = np.zeros((2, len(IOU_LEVELS)))
    for pair, ious in _matches(frames, alignment).items():
        matched = (np.array(ious)[:, None] >= IOU_LEVELS - np.finfo(float).eps).sum(0)
        hits += matched
        association += matched * jaccard(pair, matched)
    association /= np.maximum(hits, 1)
    detection = hits / np.maximum(lesion_frames.total() + track_frames.total() - hits, 1)
    return Hota(*(float(value.mean()) for value in (np.sqrt(detection * association), detection, association)))


def _soft_matches(frames: list[Overlaps]) -> dict[tuple[Hashable, Hashable], float]:
    """How many frames each lesion and track share, with contested frames shared out by overlap."""
    shared: dict[tuple[Hashable, Hashable], float] = {}
    for lesions, tracks, iou in frames:
        for row, column in np.argwhere(iou > 0).tolist():
            pair, overlap = (lesions[row], tracks[column]), iou[row, column]
            shared[pair] = shared.get(pair, 0.0) + float(overlap / (iou[row].sum() + iou[:, column].sum() - overlap))
    return shared


def _matches(
    frames: list[Overlaps], alignment: dict[tuple[Hashable, Hashable], float]
) -> dict[tuple[Hashable, Hashable], list[float]]:
    """Each pair's IoU on the frames where it is matched. Pairs that align over the whole video go first."""
    ious: dict[tuple[Hashable, Hashable], list[float]] = {}
    for lesions, tracks, iou in frames:
        if iou.size:
            weights = [[alignment.get((lesion, track), 0.0) for track in tracks] for lesion in lesions]
            for row, column in zip(*linear_sum_assignment(iou * weights, maximize=True), strict=True):
                ious.setdefault((lesions[row], tracks[column]), []).append(float(iou[row, column]))
    return ious
