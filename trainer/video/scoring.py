"""Compares the boxes shown on a video with its labels."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from models.boxes import Floats, box_iou
from realtime.records import TrackedNodule
from trainer.metrics import HIT_IOU
from trainer.video.hota import Hota, Overlaps, measure_hota
from trainer.video.labels import Label, by_frame

NEAR_IOU = 0.2  # a track that comes this near a lesion is not false, however badly it fits
TRACKED_SHARE = 0.5  # of a lesion's frames


class Showing(NamedTuple):
    """A video's labels, and each frame's time and boxes."""

    labels: list[Label]
    times_s: Sequence[float]
    shown: Sequence[tuple[TrackedNodule, ...]]

    @property
    def duration_s(self) -> float:
        """With the last frame's, which is taken to be the mean."""
        return (self.times_s[-1] - self.times_s[0]) * len(self.times_s) / max(len(self.times_s) - 1, 1)


class Beginnings(NamedTuple):
    """The first frame of each, counted on through all the videos."""

    lesions: list[int]
    tracked: list[int]
    false_tracks: list[int]


@dataclass(frozen=True)
class VideoAccuracy:
    """None stands where there is nothing to measure the figure on."""

    minutes: float
    lesions: int
    tracked: int
    false_tracks: int
    first_box_s: list[float]  # for each lesion that gets a box
    ids_per_lesion: float | None  # likewise
    id_switches: int
    normal_frames_boxed: float | None
    hota: Hota
    beginnings: Beginnings

    @property
    def false_tracks_per_minute(self) -> float:
        return self.false_tracks / self.minutes


class _Look(NamedTuple):
    """A lesion on one frame."""

    frame: int
    time_s: float
    track: Hashable | None


def score_videos(videos: list[Showing]) -> VideoAccuracy:
    frames = [frame for number, video in enumerate(videos) for frame in _counted_overlaps(video, number)]
    lesions = _follow_lesions(frames, [time_s for video in videos for time_s in video.times_s])
    hits = [[look for look in looks if look.track] for looks in lesions]
    tracks = [[look.track for look in found] for found in hits if found]
    normal = [boxed for video in videos for boxed in _normal_frames_boxed(video)]
    offsets = itertools.accumulate((len(video.shown) for video in videos), initial=0)
    beginnings = Beginnings(
        lesions=[looks[0].frame for looks in lesions],
        tracked=[
            looks[0].frame
            for looks, found in zip(lesions, hits, strict=True)
            if len(found) >= TRACKED_SHARE * len(looks)
        ],
        false_tracks=[
            offset + frame for video, offset in zip(videos, offsets, strict=False) for frame in false_tracks(video)
        ],
    )
    return VideoAccuracy(
        minutes=sum(video.duration_s for video in videos) / 60,
        lesions=len(lesions),
        tracked=len(beginnings.tracked),
        false_tracks=len(beginnings.false_tracks),
        first_box_s=[found[0].time_s - looks[0].time_s for looks, found in zip(lesions, hits, strict=True) if found],
        ids_per_lesion=float(np.mean([len(set(ids)) for ids in tracks])) if tracks else None,
        id_switches=sum(before != after for ids in tracks for before, after in itertools.pairwise(ids)),
        normal_frames_boxed=float(np.mean(normal)) if normal else None,
        hota=measure_hota(frames),
        beginnings=beginnings,
    )


def false_tracks(video: Showing) -> list[int]:
    """The first frame of each id that never comes near a label, be it an ignored one."""
    first = {nodule.id: frame for frame in reversed(range(len(video.shown))) for nodule in video.shown[frame]}
    false = set(first)
    for frame, labels in by_frame(video.labels).items():
        if suspects := [nodule for nodule in video.shown[frame] if nodule.id in false]:
            false -= {nodule.id for nodule in itertools.compress(suspects, _iou(labels, suspects).max(0) >= NEAR_IOU)}
    return sorted(first[track] for track in false)


def _normal_frames_boxed(video: Showing) -> list[bool]:
    labelled = {label.frame for label in video.labels}
    return [bool(nodules) for frame, nodules in enumerate(video.shown) if frame not in labelled]


def _counted_overlaps(video: Showing, number: int) -> Iterator[Overlaps]:
    """Without the ignored labels and the boxes that match them, as MOTChallenge treats distractors."""
    frames = by_frame(video.labels)
    for frame, nodules in enumerate(video.shown):
        labels = frames[frame]
        iou = _iou(labels, nodules)
        excused = {column for row, column in _match(iou).items() if labels[row].ignored}
        rows = [row for row, label in enumerate(labels) if not label.ignored]
        columns = [column for column in range(len(nodules)) if column not in excused]
        lesions, tracks = [(number, labels[r].id) for r in rows], [(number, nodules[c].id) for c in columns]
        yield Overlaps(lesions, tracks, iou[rows][:, columns])


def _follow_lesions(frames: list[Overlaps], times_s: list[float]) -> list[list[_Look]]:
    """As in CLEAR MOT, a lesion stays with the track of its last frame for as long as that one hits it."""
    looks = defaultdict[Hashable, list[_Look]](list)
    last: dict[Hashable, Hashable] = {}
    for frame, (lesions, tracks, iou) in enumerate(frames):
        held = [[last.get(lesion) == track for track in tracks] for lesion in lesions]
        matched = {lesions[r]: tracks[c] for r, c in _match(iou, 1000 * np.reshape(held, iou.shape)).items()}
        last = matched if iou.size else last
        for lesion in lesions:
            looks[lesion].append(_Look(frame, times_s[frame], matched.get(lesion)))
    return list(looks.values())


def _match(iou: Floats, bonus: np.ndarray | float = 0.0) -> dict[int, int]:
    """The column that hits each row, one to one."""
    rows, columns = linear_sum_assignment((iou + bonus) * (iou >= HIT_IOU), maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if iou[row, column] >= HIT_IOU}


def _iou(labels: Sequence[Label], nodules: Sequence[TrackedNodule]) -> Floats:
    return box_iou(*(np.reshape([item.box for item in items], (-1, 4)) for items in (labels, nodules)))
